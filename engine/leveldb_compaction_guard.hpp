#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>

#include "support/function_ref.hpp"

namespace coppice {

/// LevelDB 1.23 crashes if it records an error while its thread is in a manual compaction: CompactRange then
/// returns, and takes away the request that the thread is serving. Two errors can come then, and this keeps
/// both out. A failed sync of the log waits for the thread if LevelDB is to hear of it (see LogSyncer), and
/// no write buffer is left to be flushed.
class CompactionGuard {
 public:
  explicit CompactionGuard(size_t write_buffer_bytes) : room_(write_buffer_bytes / 2) {}

  /// For every call of CompactRange, one at a time.
  void compact(FunctionRef<void()> compact_range);
  /// For every write, one at a time. One that might fill the write buffer waits for `compact` to end.
  void write(size_t changes, size_t bytes, FunctionRef<void()> write_batch);

  /// For every job of LevelDB's thread.
  void run_job(FunctionRef<void()> job);
  /// A new log goes with an empty write buffer.
  void log_started();
  /// Called within `write`. No job runs from its return until that write has ended.
  void log_sync_failed();

 private:
  const size_t room_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool compacting_ = false;
  size_t buffered_ = 0;

  std::mutex job_mutex_;
  std::unique_lock<std::mutex> jobs_held_{job_mutex_, std::defer_lock};
};

}  // namespace coppice
