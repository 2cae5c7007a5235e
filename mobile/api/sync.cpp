#include "replicator/app/sync.hpp"

#include "mobile/api/callbacks.hpp"
#include "mobile/api/session.hpp"
#include "support/json_writer.hpp"

namespace coppice::mobile {
namespace {

class SyncHook final : public Worker {
 public:
  SyncHook(SessionPtr session, JsonView options, Listener listener)
      : session_(std::move(session)),
        listener_(std::move(listener)),
        sync_(session_->shared->replicator, session_->database, options, session_->shared->sync_tuning,
              [this] {
                if (listener_.exists()) wake();
              }) {}

  replication::Sync& sync() { return sync_; }
  void close() override { sync_.stop(); }

 private:
  void start() override { sync_.start(); }

  bool step() override {
    Json status = sync_.status();
    if (status == told_) return false;
    told_ = std::move(status);
    listener_.call(told_.text());
    return false;
  }

  void fail(const Error& error) override { listener_.call(error_json(error).text()); }

  const SessionPtr session_;
  const Listener listener_;
  Json told_;
  replication::Sync sync_;
};

std::shared_ptr<replication::Sync> sync_of(coppice_sync* handle) {
  const std::shared_ptr<SyncHook> hook = find<SyncHook>(handle, "sync");
  return {hook, &hook->sync()};
}

}  // namespace
}  // namespace coppice::mobile

using namespace coppice;
using namespace coppice::mobile;

coppice_sync* coppice_sync_start(coppice_db* db, const char* options, coppice_listener listener,
                                 coppice_error** error) {
  Listener owned(listener);
  return guarded(error, [&] {
    const auto session = session_of(db);
    const auto hook = std::make_shared<SyncHook>(session, options_argument(options), std::move(owned));
    return static_cast<coppice_sync*>(Hook::install(hook, db));
  });
}

char* coppice_sync_status(coppice_sync* sync, coppice_error** error) {
  return guarded(error, [&] { return give(sync_of(sync)->status()); });
}

char* coppice_sync_pending(coppice_sync* sync, size_t limit, coppice_error** error) {
  return guarded(error, [&] {
    const replication::Unpushed unpushed = sync_of(sync)->pending(limit);
    return give(json_object({{"ids", unpushed.ids}, {"more", unpushed.has_more}}));
  });
}

bool coppice_sync_wait(coppice_sync* sync, int64_t timeout_ms, coppice_error** error) {
  return guarded(error, [&] { sync_of(sync)->wait(timeout_ms); });
}

bool coppice_sync_wait_for(coppice_sync* sync, coppice_name id, int64_t timeout_ms, coppice_error** error) {
  return guarded(error, [&] { sync_of(sync)->wait_for(name_argument(id, "id"), timeout_ms); });
}

bool coppice_sync_retry_refused(coppice_sync* sync, coppice_error** error) {
  return guarded(error, [&] { sync_of(sync)->retry_refused(); });
}

char* coppice_sync_evict(coppice_sync* sync, const char* selector, coppice_error** error) {
  return guarded(error, [&] {
    return give(to_json(sync_of(sync)->evict(Selector(json_argument(selector, "selector")))));
  });
}

bool coppice_sync_fetch(coppice_sync* sync, coppice_name id, int64_t timeout_ms, coppice_error** error) {
  return guarded(error, [&] { sync_of(sync)->fetch(name_argument(id, "id"), timeout_ms); });
}

bool coppice_sync_set_credentials(coppice_sync* sync, const char* credentials, coppice_error** error) {
  return guarded(error, [&] { sync_of(sync)->set_credentials(json_argument(credentials, "credentials")); });
}

bool coppice_sync_suspend(coppice_sync* sync, coppice_error** error) {
  return guarded(error, [&] { sync_of(sync)->suspend(); });
}

bool coppice_sync_resume(coppice_sync* sync, coppice_error** error) {
  return guarded(error, [&] { sync_of(sync)->resume(); });
}

bool coppice_sync_reconnect(coppice_sync* sync, coppice_error** error) {
  return guarded(error, [&] { sync_of(sync)->reconnect(); });
}
