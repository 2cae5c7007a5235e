#pragma once

#include <leveldb/env.h>

#include <memory>
#include <string>

namespace coppice {

/// A table that is being written. LevelDB's one compaction thread sets the pace of a long load, and would
/// make a system call for each block, and then sit idle while the whole file went to the disk.
class TableFile final : public leveldb::WritableFile {
 public:
  TableFile(leveldb::WritableFile* file, std::string path) : file_(file), path_(std::move(path)) {}

  leveldb::Status Append(const leveldb::Slice& bytes) override;
  /// Nobody reads a table before it is closed.
  leveldb::Status Flush() override { return leveldb::Status::OK(); }
  leveldb::Status Sync() override { return file_->Sync(); }
  leveldb::Status Close() override { return file_->Close(); }

 private:
  const std::unique_ptr<leveldb::WritableFile> file_;
  const std::string path_;
  uint64_t size_ = 0;
};

}  // namespace coppice
