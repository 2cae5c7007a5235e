#pragma once

#include <leveldb/env.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "engine/leveldb_compaction_guard.hpp"
#include "engine/leveldb_log_syncer.hpp"
#include "engine/leveldb_store.hpp"
#include "support/thread_pool.hpp"

namespace coppice {

/// The file system as one LevelDB sees it. It adds the folder syncs that LevelDB leaves out, tells torn logs
/// from damaged ones, gives the store a compaction thread of its own, and sends LevelDB's notes to our log.
class LevelDbEnv : public leveldb::EnvWrapper {
 public:
  LevelDbEnv(leveldb::Env* base, std::string folder, const LevelDbOptions& options)
      : EnvWrapper(base),
        folder_(std::move(folder)),
        syncs_writes_(options.sync_writes),
        guard_(options.write_buffer_bytes) {}

  leveldb::Status NewSequentialFile(const std::string& name, leveldb::SequentialFile** result) override;
  leveldb::Status NewWritableFile(const std::string& name, leveldb::WritableFile** result) override;
  leveldb::Status RenameFile(const std::string& from, const std::string& to) override;
  leveldb::Status RemoveFile(const std::string& name) override;
  leveldb::Status NewLogger(const std::string& name, leveldb::Logger** result) override;
  void Schedule(void (*function)(void*), void* argument) override;

  /// Opening a store renames a file, and nothing may be written to it until this has succeeded.
  leveldb::Status sync_rename();
  CompactionGuard& guard() { return guard_; }
  LogSyncer& syncer() { return syncer_; }

 private:
  leveldb::Status sync_folder() const;
  /// Cuts a log down to what may be replayed.
  leveldb::Status trim_log(const std::string& name, std::string& bytes);

  const std::string folder_;
  const bool syncs_writes_;
  std::atomic<bool> rename_is_unsynced_ = false;
  /// While logs are replayed: the sequence that the next must begin with, or 0 if none may follow.
  std::optional<uint64_t> next_sequence_;
  CompactionGuard guard_;
  LogSyncer syncer_{guard_};
  ThreadPool compactor_{1};
};

/// Lets a store open for reading on a full disk: what opening writes stays in memory, nothing is removed, and
/// later writes fail. `base` must outlive it.
std::unique_ptr<leveldb::Env> make_reading_env(leveldb::Env* base);

}  // namespace coppice
