#pragma once

#include <leveldb/env.h>

#include <condition_variable>
#include <mutex>

#include "engine/leveldb_compaction_guard.hpp"
#include "support/function_ref.hpp"
#include "support/thread_pool.hpp"

namespace coppice {

/// LevelDB syncs its log, and only then puts a batch into its write buffer. For a large batch the two take
/// about as long, so this can do the sync on another thread meanwhile.
class LogSyncer {
 public:
  explicit LogSyncer(CompactionGuard& guard) : guard_(guard) {}

  /// For one synced write at a time. Returns once the sync has ended too. LevelDB shows the batch before
  /// then, and never learns if the sync failed: the caller must hide it, and allow no write after a failure.
  leveldb::Status overlap(FunctionRef<leveldb::Status()> write);

  /// For every sync of a log, on the writer's thread.
  leveldb::Status sync(leveldb::WritableFile& log);
  /// Must come before a log is closed, which a manual compaction does from its own thread.
  void await_sync();

 private:
  bool start_sync(leveldb::WritableFile& log);

  CompactionGuard& guard_;
  bool may_overlap_ = false;

  std::mutex mutex_;
  std::condition_variable ended_;
  bool is_syncing_ = false;
  leveldb::Status outcome_;
  ThreadPool thread_{1};
};

}  // namespace coppice
