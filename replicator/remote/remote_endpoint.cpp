#include "replicator/remote/remote_endpoint.hpp"

#include "engine/engine.hpp"
#include "replicator/remote/couch_endpoint.hpp"
#include "replicator/remote/uploader.hpp"
#include "support/text.hpp"

namespace coppice::replication {
namespace {

class RemoteEndpoint final : public Endpoint {
 public:
  RemoteEndpoint(EventLoop& loop, HttpClient& client, const RemoteAddress& address,
                 const Specification& specification)
      : specification_(specification),
        connection_(loop, client, address, specification.tuning),
        couch_(connection_, specification),
        stream_(connection_, specification.spool_folder),
        uploader_(stream_) {}

  Task<Opened> answer(const Open& open) override {
    if (open.create) co_await couch_.create();
    if (connection_.address().may_stream) {
      auto opening = noting_cuts(try_stream(open));
      std::optional<Opened> opened = co_await opening;
      if (opened) co_return std::move(*opened);
    }
    Opened opened = co_await couch_.answer(open);
    if (specification_.leaves_attachments()) {
      throw Failure{
          FailureKind::fatal,
          bad_request(concat("Attachments can be left only on a Coppice server, in the streamed form, and ",
                             connection_.address().url, " is not reached so."))};
    }
    co_return std::move(opened);
  }

  Task<Saved> answer(const SaveCheckpoint& save) override {
    return streams() ? save_streamed(save) : couch_.answer(save);
  }
  Task<FilterCode> answer(const ReadFilter& read) override { return couch_.answer(read); }
  Task<ChangesPage> answer(const ReadChanges& read) override {
    return read.carry ? noting_cuts(read_streamed(read)) : couch_.answer(read);
  }
  Task<Fetched> answer(const Fetch& fetch) override {
    return fetch.by_hash ? stream_.fetch(fetch) : couch_.answer(fetch);
  }
  Task<Missing> answer(const Diff& diff) override { return couch_.answer(diff); }
  Task<Stored> answer(const StoreParcels& store) override {
    return streams() ? store_streamed(store) : couch_.answer(store);
  }
  void cancel() override { connection_.cancel(); }

 private:
  bool streams() const { return !stream_.epoch().empty(); }
  bool is_live() const { return replication::is_live(specification_.persistence); }

  /// An old revision may hold what a filter was meant to keep from the server.
  bool may_ask_for_bases() const { return !specification_.selection.is_filtered(); }

  Call open_call(const Open& open) const {
    OpenMessage message{.open = open};
    if (open.expected_feed) {
      message.feed = {.start = *open.expected_feed,
                      .selection = specification_.selection,
                      .live = is_live(),
                      .page_documents = specification_.tuning.batch_documents,
                      .page_bytes = specification_.tuning.batch_bytes,
                      .first_page_bytes = first_page_bytes_,
                      .heartbeat = connection_.heartbeat()};
    }
    return stream_call({stream_.epoch(), std::move(message)});
  }

  // The request is its own negotiation: any other server refuses `_stream` as a document's id, and whatever
  // is really wrong then shows again in CouchDB's protocol.
  Task<std::optional<Opened>> try_stream(const Open& open) {
    const Call call = open_call(open);
    const auto transfer = co_await connection_.start(call);
    std::unique_ptr<StreamReply> reply = stream_.as_stream(transfer);
    if (!reply) {
      const Reply refusal = co_await connection_.finish(*transfer);
      const Failure failure = connection_.failure(refusal);
      // A 500 that is no JSON is a proxy's, and says nothing of the server behind it.
      const bool is_busy = refusal.status == 429 || (refusal.status >= 502 && refusal.status <= 504) ||
                           (refusal.status == 500 && !refusal.body.starts_with('{'));
      if (is_busy || refusal.body.find(missing_database().reason()) != std::string::npos)
        throw Failure(failure);
      co_return std::nullopt;
    }
    const StreamReply::Section greeting = co_await reply->next();
    Opened opened = read_opened(greeting.message);
    if (open.expected_feed) {
      feed_ = std::move(reply);
      next_read_ = *open.expected_feed;
    } else {
      co_await reply->finish();
    }
    stream_.set_epoch(opened.epoch);
    if (!may_ask_for_bases()) opened.missing_bases.clear();
    co_return std::move(opened);
  }

  Task<Saved> save_streamed(const SaveCheckpoint& save) {
    const Call call = stream_call({stream_.epoch(), save});
    co_await stream_.exchange(call);
    co_return Saved{};
  }

  Task<Stored> store_streamed(const StoreParcels& store) {
    auto task = store.parcels.front().travels_alone() ? uploader_.store(store) : stream_.store(store);
    Stored stored = co_await task;
    if (!may_ask_for_bases()) stored.missing_bases.clear();
    co_return std::move(stored);
  }

  /// Makes the pages of the next feed start small, and smaller still if that was not enough.
  void note_cut(const Failure& failure) {
    if (failure.cut_after < limits::telling_cut_bytes) return;
    const bool was_too_large = first_page_bytes_ > 0 && !has_given_page_;
    first_page_bytes_ = was_too_large ? first_page_bytes_ / 16 + 1 : limits::cautious_page_bytes;
    has_given_page_ = false;
  }

  template <class Result>
  Task<Result> noting_cuts(Task<Result> reading) {
    try {
      co_return co_await reading;
    } catch (const Failure& failure) {
      note_cut(failure);
      throw;
    }
  }

  Task<ChangesPage> read_streamed(const ReadChanges& read) {
    // A failure drops the reply, and the next attempt asks again from the same place.
    std::unique_ptr<StreamReply> feed = std::move(feed_);
    if (!feed || read != next_read_) {
      feed.reset();
      const Call call = open_call({.expected_feed = read});
      feed = co_await stream_.start(call);
      co_await feed->next();
    }
    StreamReply::Section section = co_await next_section(*feed);
    ChangesPage page{.listed = std::move(section.listed), .carried = std::move(section.parcels)};
    read_page_end(section.message, page);
    has_given_page_ = true;
    if (page.caught_up && !is_live()) {
      co_await feed->finish();
    } else {
      feed_ = std::move(feed);
      next_read_ = read;
      next_read_.since = page.last_seq;
    }
    co_return std::move(page);
  }

  Task<StreamReply::Section> next_section(StreamReply& feed) {
    try {
      co_return co_await feed.next();
    } catch (const Error& error) {
      if (error.reason() == missing_database().reason())
        throw missing_database_failure(describe(connection_.address()));
      throw;
    }
  }

  const Specification& specification_;
  Connection connection_;
  CouchEndpoint couch_;
  StreamClient stream_;
  Uploader uploader_;
  /// See FeedOptions. The second is for the time since the last cut.
  size_t first_page_bytes_ = 0;
  bool has_given_page_ = false;
  /// A reply with more pages to come, and the request that its next one answers.
  std::unique_ptr<StreamReply> feed_;
  ReadChanges next_read_;
};

}  // namespace

std::shared_ptr<Endpoint> make_remote_endpoint(EventLoop& loop, HttpClient& client,
                                               const RemoteAddress& address,
                                               const Specification& specification) {
  return std::make_shared<RemoteEndpoint>(loop, client, address, specification);
}

}  // namespace coppice::replication
