#include "replicator/local/local_endpoint.hpp"

#include "database/folder.hpp"
#include "replicator/local/feed.hpp"
#include "replicator/local/operations.hpp"
#include "replicator/remote/attachment_origin.hpp"

namespace coppice::replication {
namespace {

class LocalEndpoint final : public Endpoint {
 public:
  LocalEndpoint(EventLoop& loop, const LocalAddress& address, const Specification& specification)
      : loop_(loop),
        address_(address),
        specification_(specification),
        changed_(std::make_shared<Wakeup>(loop)) {}

  Task<Opened> answer(const Open& open) override {
    return on_pool([this, &open] {
      address_.folder->engine().catch_up(address_.name);
      if (open.create) create();
      if (specification_.leaves_attachments())
        note_attachment_origin(database(), std::get<RemoteAddress>(specification_.source));
      return describe_database(database(), open);
    });
  }

  Task<Saved> answer(const SaveCheckpoint& save) override {
    return on_pool([this, &save] {
      save_checkpoint(database(), save);
      return Saved{};
    });
  }

  Task<FilterCode> answer(const ReadFilter& /*read*/) override {
    return on_pool([this] {
      const Selection& selection = specification_.selection;
      const auto design = database().store().read().winner(selection.filter_function()->first);
      return FilterCode{filter_code(selection, design ? JsonView::trusted(design->body) : JsonView())};
    });
  }

  Task<ChangesPage> answer(const ReadChanges& read) override {
    const auto next = [this, &read] { return next_page(read); };
    while (!cancelled_) {
      ChangesPage page = co_await on_pool(next);
      if (!feed_->is_idle()) co_return std::move(page);
      co_await changed_->wait();
    }
    throw cancelled_failure();
  }

  Task<Fetched> answer(const Fetch& fetch) override {
    return on_pool(
        [this, &fetch] { return fetch_revisions(database(), fetch, specification_.tuning.batch_bytes); });
  }

  Task<Missing> answer(const Diff& diff) override {
    return on_pool([this, &diff] { return find_missing(database(), diff); });
  }

  Task<Stored> answer(const StoreParcels& store) override {
    return on_pool([this, &store] {
      StoreParcels own = store;
      own.leaves_attachments = specification_.leaves_attachments();
      return store_revisions(database(), std::move(own));
    });
  }

  void cancel() override {
    cancelled_ = true;
    changed_->set();
  }

 private:
  template <class Function>
  Task<std::invoke_result_t<Function>> on_pool(Function function) {
    return loop_.offload([this, function] {
      try {
        return function();
      } catch (const Error&) {
        if (database_ && database_->store().is_deleted()) throw missing_database_failure(address_.name);
        throw;
      }
    });
  }

  // The first call comes from the handshake, which makes one request at a time.
  const Database& database() {
    if (!database_) database_ = address_.folder->find(address_.name, address_.user);
    if (!database_) throw missing_database_failure(address_.name);
    return *database_;
  }

  void create() const {
    const bool partitioned = parameter_text(specification_.create_params["partitioned"]) == "true";
    try {
      address_.folder->create(address_.name, address_.user, {.partitioned = partitioned});
    } catch (const Error& error) {
      if (error.name() != "file_exists") throw;
    }
  }

  ChangesPage next_page(const ReadChanges& read) {
    // After a failure the cursor may be past rows that were never given, so it is made anew.
    if (!std::exchange(feed_is_sound_, false)) {
      feed_.emplace(database(), specification_.selection, read, specification_.tuning);
      subscription_ =
          feed_->watch([&loop = loop_, changed = changed_] { loop.post([changed] { changed->set(); }); });
    }
    ChangesPage page = feed_->next();
    feed_is_sound_ = true;
    return page;
  }

  EventLoop& loop_;
  const LocalAddress& address_;
  const Specification& specification_;
  std::optional<Database> database_;
  std::optional<Feed> feed_;
  bool feed_is_sound_ = false;
  std::shared_ptr<Wakeup> changed_;
  Subscription subscription_;
  bool cancelled_ = false;
};

}  // namespace

std::shared_ptr<Endpoint> make_local_endpoint(EventLoop& loop, const LocalAddress& address,
                                              const Specification& specification) {
  return std::make_shared<LocalEndpoint>(loop, address, specification);
}

}  // namespace coppice::replication
