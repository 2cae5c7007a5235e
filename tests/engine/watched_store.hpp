#pragma once

#include <leveldb/env.h>

#include <functional>

#include "engine/leveldb_store.hpp"
#include "support/text.hpp"

namespace coppice {

inline constexpr size_t value_bytes = 1000;

/// Calls `before` ahead of each sync, and ahead of the creation of each file. False fails the call.
class WatchedEnv : public leveldb::EnvWrapper {
 public:
  enum class Call { create, sync };
  using Hook = std::function<bool(Call, const std::string& name)>;

  explicit WatchedEnv(Hook before) : EnvWrapper(leveldb::Env::Default()), before_(std::move(before)) {}

  leveldb::Status NewWritableFile(const std::string& name, leveldb::WritableFile** result) override {
    *result = nullptr;
    if (!before_(Call::create, name)) return leveldb::Status::IOError(name);
    const leveldb::Status status = target()->NewWritableFile(name, result);
    if (status.ok()) *result = new File(*result, [this, name] { return before_(Call::sync, name); });
    return status;
  }

 private:
  class File : public leveldb::WritableFile {
   public:
    File(leveldb::WritableFile* file, std::function<bool()> may_sync)
        : file_(file), may_sync_(std::move(may_sync)) {}
    leveldb::Status Append(const leveldb::Slice& bytes) override { return file_->Append(bytes); }
    leveldb::Status Close() override { return file_->Close(); }
    leveldb::Status Flush() override { return file_->Flush(); }
    leveldb::Status Sync() override { return may_sync_() ? file_->Sync() : leveldb::Status::IOError("sync"); }

   private:
    const std::unique_ptr<leveldb::WritableFile> file_;
    const std::function<bool()> may_sync_;
  };

  const Hook before_;
};

inline WriteBatch rows(std::string_view prefix, size_t count) {
  WriteBatch batch;
  for (size_t number = 0; number < count; ++number)
    batch.put(concat(prefix, number), std::string(value_bytes, 'x'));
  return batch;
}

inline size_t count_rows(Store& store, std::string_view prefix) {
  size_t count = 0;
  store.snapshot()->scan(KeyRange::with_prefix(prefix), Direction::ascending,
                         [&](std::string_view /*key*/, std::string_view /*value*/) { return ++count > 0; });
  return count;
}

}  // namespace coppice
