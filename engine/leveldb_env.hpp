#pragma once

#include <leveldb/env.h>

#include <memory>
#include <string>

#include "support/thread_pool.hpp"

namespace coppice {

/// The file system as one LevelDB sees it. It adds the folder syncs that LevelDB leaves out, gives the store
/// a compaction thread of its own, and sends LevelDB's notes to our log.
class LevelDbEnv : public leveldb::EnvWrapper {
 public:
  LevelDbEnv(leveldb::Env* base, std::string folder) : EnvWrapper(base), folder_(std::move(folder)) {}

  leveldb::Status NewWritableFile(const std::string& name, leveldb::WritableFile** result) override;
  leveldb::Status RenameFile(const std::string& from, const std::string& to) override;
  leveldb::Status NewLogger(const std::string& name, leveldb::Logger** result) override;
  void Schedule(void (*function)(void*), void* argument) override;

 private:
  leveldb::Status sync_folder() const;

  std::string folder_;
  ThreadPool compactor_{1};
};

}  // namespace coppice
