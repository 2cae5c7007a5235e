#pragma once

#include <leveldb/env.h>

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <system_error>

namespace coppice {

/// The real file system beneath LevelDB, which can fill up, and which knows what a power cut would leave.
class FaultyDisk : public leveldb::EnvWrapper {
 public:
  FaultyDisk() : EnvWrapper(leveldb::Env::Default()) {}

  /// While set, an append writes half of its bytes and fails.
  std::atomic<bool> full = false;
  /// While set, a sync does its work and then reports a failure.
  std::atomic<bool> fails_syncs = false;
  std::atomic<int> syncs = 0;

  /// Copies a data folder as it would be if the power went now: each file ends where it was last synced.
  void cut_power(const std::string& folder, const std::string& copy) {
    const std::lock_guard lock(mutex_);
    std::filesystem::copy(folder, copy, std::filesystem::copy_options::recursive);
    for (const auto& [name, size] : synced_)
      std::filesystem::resize_file(copy + name.substr(folder.size()), size);
  }

  leveldb::Status NewWritableFile(const std::string& name, leveldb::WritableFile** result) override {
    const std::lock_guard lock(mutex_);
    leveldb::Status status = target()->NewWritableFile(name, result);
    if (!status.ok()) return status;
    *result = new WatchedFile(*this, name, *result);
    synced_[name] = 0;
    return status;
  }
  leveldb::Status RemoveFile(const std::string& name) override {
    const std::lock_guard lock(mutex_);
    synced_.erase(name);
    return target()->RemoveFile(name);
  }
  leveldb::Status RenameFile(const std::string& from, const std::string& to) override {
    const std::lock_guard lock(mutex_);
    if (const auto moved = synced_.extract(from)) synced_[to] = moved.mapped();
    return target()->RenameFile(from, to);
  }

 private:
  class WatchedFile : public leveldb::WritableFile {
   public:
    WatchedFile(FaultyDisk& disk, std::string name, leveldb::WritableFile* file)
        : disk_(disk), name_(std::move(name)), file_(file) {}

    leveldb::Status Append(const leveldb::Slice& bytes) override {
      const bool fails = disk_.full;
      const size_t count = fails ? bytes.size() / 2 : bytes.size();
      size_ += count;
      const leveldb::Status status = file_->Append({bytes.data(), count});
      return fails ? leveldb::Status::IOError(name_, std::generic_category().message(ENOSPC)) : status;
    }
    leveldb::Status Sync() override {
      leveldb::Status status = file_->Sync();
      const std::lock_guard lock(disk_.mutex_);
      disk_.synced_[name_] = size_;
      ++disk_.syncs;
      return disk_.fails_syncs ? leveldb::Status::IOError(name_, "sync failed") : status;
    }
    leveldb::Status Flush() override { return file_->Flush(); }
    leveldb::Status Close() override { return file_->Close(); }

   private:
    FaultyDisk& disk_;
    std::string name_;
    std::unique_ptr<leveldb::WritableFile> file_;
    uint64_t size_ = 0;
  };

  std::mutex mutex_;
  std::map<std::string, uint64_t> synced_;
};

}  // namespace coppice
