#include "engine/leveldb_compaction_guard.hpp"

namespace coppice {
namespace {

/// More than a change costs in the write buffer beyond its key and value.
constexpr size_t buffer_bytes_per_change = 48;

}  // namespace

void CompactionGuard::compact(FunctionRef<void()> compact_range) {
  std::unique_lock lock(mutex_);
  compacting_ = true;
  lock.unlock();
  compact_range();
  lock.lock();
  compacting_ = false;
  changed_.notify_all();
}

void CompactionGuard::write(size_t changes, size_t bytes, FunctionRef<void()> write_batch) {
  std::unique_lock lock(mutex_);
  // LevelDB looks at what the buffer holds before a write, so the size of this one does not matter yet.
  changed_.wait(lock, [&] { return !compacting_ || buffered_ <= room_; });
  lock.unlock();
  write_batch();
  if (jobs_held_) jobs_held_.unlock();
  lock.lock();
  buffered_ += bytes + changes * buffer_bytes_per_change;
}

void CompactionGuard::run_job(FunctionRef<void()> job) {
  const std::lock_guard lock(job_mutex_);
  job();
}

void CompactionGuard::log_started() {
  const std::lock_guard lock(mutex_);
  buffered_ = 0;
  changed_.notify_all();
}

void CompactionGuard::log_sync_failed() { jobs_held_.lock(); }

}  // namespace coppice
