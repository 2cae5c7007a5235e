#include "engine/leveldb_log_syncer.hpp"

#include <exception>
#include <utility>

#include "support/scope_exit.hpp"

namespace coppice {

leveldb::Status LogSyncer::overlap(FunctionRef<leveldb::Status()> write) {
  may_overlap_ = true;
  const ScopeExit end([this] { may_overlap_ = false; });
  const leveldb::Status written = write();
  await_sync();
  const leveldb::Status synced = std::exchange(outcome_, leveldb::Status::OK());
  return written.ok() ? synced : written;
}

leveldb::Status LogSyncer::sync(leveldb::WritableFile& log) {
  if (may_overlap_ && start_sync(log)) return leveldb::Status::OK();
  leveldb::Status status = log.Sync();
  if (!status.ok()) guard_.log_sync_failed();
  return status;
}

bool LogSyncer::start_sync(leveldb::WritableFile& log) try {
  const std::lock_guard lock(mutex_);
  thread_.post([this, &log] {
    leveldb::Status status = log.Sync();
    const std::lock_guard ending(mutex_);
    outcome_ = std::move(status);
    is_syncing_ = false;
    ended_.notify_all();
  });
  is_syncing_ = true;
  return true;
} catch (const std::exception&) {
  // No thread could be started. An exception that passed through LevelDB would block all later writers.
  return false;
}

void LogSyncer::await_sync() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [this] { return !is_syncing_; });
}

}  // namespace coppice
