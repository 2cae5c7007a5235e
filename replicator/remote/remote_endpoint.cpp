#include "replicator/remote/remote_endpoint.hpp"

#include <set>

#include "engine/engine.hpp"
#include "replicator/remote/couch_endpoint.hpp"
#include "replicator/remote/stream_reply.hpp"
#include "replicator/stream/messages.hpp"
#include "support/multipart.hpp"

namespace coppice::replication {
namespace {

Call stream_call(const RequestMessage& message, std::span<const Parcel> parcels = {}) {
  Call call{
      .method = "POST", .path = "/_stream", .content_type = std::string(stream_media_type), .accept = "*/*"};
  StreamWriter writer([&](std::string_view bytes) { call.body.text() += bytes; });
  writer.write(to_message(message));
  for (const Parcel& parcel : parcels) writer.write(parcel);
  writer.finish();
  return call;
}

bool is_stream(const Transfer& transfer) {
  return transfer.status() == 200 && has_media_type(transfer.header("Content-Type"), stream_media_type);
}

/// A gap in a history that was sent whole would have us send it for ever.
bool were_cut(const std::vector<Revisions>& gaps, const StoreParcels& store) {
  std::set<std::pair<std::string_view, RevId>> cut;
  for (const Parcel& parcel : store.parcels) {
    if (parcel.omitted_ancestors > 0) cut.emplace(parcel.document.id, parcel.document.rev());
  }
  for (const Revisions& gap : gaps) {
    if (gap.revs.size() != 1 || !cut.contains({gap.id, gap.revs[0]})) return false;
  }
  return true;
}

class RemoteEndpoint final : public Endpoint {
 public:
  RemoteEndpoint(EventLoop& loop, HttpClient& client, const RemoteAddress& address,
                 const Specification& specification)
      : specification_(specification),
        connection_(loop, client, address, specification.tuning),
        couch_(connection_, specification) {}

  Task<Opened> answer(const Open& open) override {
    if (open.create) co_await couch_.create();
    if (connection_.address().may_stream) {
      std::optional<Opened> opened = co_await try_stream(open);
      if (opened) co_return std::move(*opened);
    }
    co_return co_await couch_.answer(open);
  }

  Task<Saved> answer(const SaveCheckpoint& save) override {
    return streams() ? save_streamed(save) : couch_.answer(save);
  }
  Task<FilterCode> answer(const ReadFilter& read) override { return couch_.answer(read); }
  Task<ChangesPage> answer(const ReadChanges& read) override {
    return read.carry ? read_streamed(read) : couch_.answer(read);
  }
  Task<Fetched> answer(const Fetch& fetch) override { return couch_.answer(fetch); }
  Task<Missing> answer(const Diff& diff) override { return couch_.answer(diff); }
  Task<Stored> answer(const StoreParcels& store) override {
    return streams() && !store.parcels.front().travels_alone() ? store_streamed(store) : couch_.answer(store);
  }
  void cancel() override { connection_.cancel(); }

 private:
  bool streams() const { return !epoch_.empty(); }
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
                      .heartbeat = connection_.heartbeat()};
    }
    return stream_call({epoch_, std::move(message)});
  }

  // The request is its own negotiation: any other server refuses `_stream` as a document's id, and whatever
  // is really wrong then shows again in CouchDB's protocol.
  Task<std::optional<Opened>> try_stream(const Open& open) {
    const Call call = open_call(open);
    const auto transfer = co_await connection_.start(call);
    if (!is_stream(*transfer)) {
      const Reply reply = co_await connection_.finish(*transfer);
      const Failure failure = connection_.failure(reply);
      const bool is_busy = reply.status == 429 || (reply.status >= 502 && reply.status <= 504);
      if (is_busy || reply.body.find(missing_database().reason()) != std::string::npos)
        throw Failure(failure);
      co_return std::nullopt;
    }
    auto reply = std::make_unique<StreamReply>(connection_, transfer, specification_.spool_folder);
    const StreamReply::Section greeting = co_await reply->next();
    Opened opened = read_opened(greeting.message);
    if (open.expected_feed) {
      feed_ = std::move(reply);
      next_read_ = *open.expected_feed;
    } else {
      co_await reply->finish();
    }
    epoch_ = opened.epoch;
    if (!may_ask_for_bases()) opened.missing_bases.clear();
    co_return std::move(opened);
  }

  Task<std::unique_ptr<StreamReply>> start(const Call& call) {
    const auto transfer = co_await connection_.start(call);
    if (is_stream(*transfer))
      co_return std::make_unique<StreamReply>(connection_, transfer, specification_.spool_folder);
    const Reply reply = co_await connection_.finish(*transfer);
    throw reply.is_success() ? connection_.nonsense("it is not a stream") : connection_.failure(reply);
  }

  Task<StreamReply::Section> exchange(const Call& call) {
    const auto reply = co_await start(call);
    StreamReply::Section section = co_await reply->next();
    co_await reply->finish();
    co_return std::move(section);
  }

  Task<Saved> save_streamed(const SaveCheckpoint& save) {
    const Call call = stream_call({epoch_, save});
    co_await exchange(call);
    co_return Saved{};
  }

  Task<Stored> store_streamed(const StoreParcels& store) {
    const RequestMessage message{epoch_, StoreParcels{.source_epoch = store.source_epoch}};
    const auto write = [&] { return stream_call(message, store.parcels); };
    const Call call = co_await connection_.loop().offload(write);
    StreamReply::Section section = co_await exchange(call);
    Stored stored{.gaps = std::move(section.listed)};
    if (!stored.gaps.empty() && !were_cut(stored.gaps, store))
      throw connection_.nonsense("it asks for more history than there is");
    try {
      read_stored(section.message, stored);
    } catch (const Error& error) {
      throw connection_.nonsense(error.reason());
    }
    if (!may_ask_for_bases()) stored.missing_bases.clear();
    co_return std::move(stored);
  }

  Task<ChangesPage> read_streamed(const ReadChanges& read) {
    // A failure drops the reply, and the next attempt asks again from the same place.
    std::unique_ptr<StreamReply> feed = std::move(feed_);
    if (!feed || read != next_read_) {
      feed.reset();
      const Call call = open_call({.expected_feed = read});
      feed = co_await start(call);
      co_await feed->next();
    }
    StreamReply::Section section = co_await next_section(*feed);
    ChangesPage page{.listed = std::move(section.listed), .carried = std::move(section.parcels)};
    read_page_end(section.message, page);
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
  /// The server's, if it streams.
  std::string epoch_;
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
