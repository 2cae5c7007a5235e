#include "engine/leveldb_env.hpp"

#include <leveldb/helpers/memenv.h>

#include <cstdio>
#include <system_error>
#include <utility>

#include "engine/leveldb_log.hpp"
#include "engine/leveldb_table_file.hpp"
#include "support/error.hpp"
#include "support/file.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

class DebugLogger : public leveldb::Logger {
 public:
  void Logv(const char* format, std::va_list arguments) override {
    if (!log_enabled(LogLevel::debug)) return;
    char line[256];
    if (std::vsnprintf(line, sizeof line, format, arguments) > 0)
      write_log(LogLevel::debug, concat("LevelDB: ", trim(line)));
  }
};

class BytesFile final : public leveldb::SequentialFile {
 public:
  explicit BytesFile(std::string bytes) : bytes_(std::move(bytes)) {}

  leveldb::Status Read(size_t length, leveldb::Slice* result, char* /*scratch*/) override {
    *result = {rest_.data(), std::min(length, rest_.size())};
    return Skip(length);
  }
  leveldb::Status Skip(uint64_t length) override {
    rest_.remove_prefix(std::min<uint64_t>(length, rest_.size()));
    return leveldb::Status::OK();
  }

 private:
  const std::string bytes_;
  std::string_view rest_ = bytes_;
};

class LogFile final : public leveldb::WritableFile {
 public:
  LogFile(leveldb::WritableFile* file, LogSyncer& syncer) : file_(file), syncer_(syncer) {}
  ~LogFile() override { syncer_.await_sync(); }
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;

  leveldb::Status Append(const leveldb::Slice& bytes) override { return file_->Append(bytes); }
  leveldb::Status Close() override {
    syncer_.await_sync();
    return file_->Close();
  }
  leveldb::Status Flush() override { return file_->Flush(); }
  leveldb::Status Sync() override { return syncer_.sync(*file_); }

 private:
  const std::unique_ptr<leveldb::WritableFile> file_;
  LogSyncer& syncer_;
};

/// Takes nothing more after a failure. If the write buffer is flushed during a compaction, and that tears the
/// manifest's last record, LevelDB would go on to add the compaction's, and the store would never open again.
class ManifestFile final : public leveldb::WritableFile {
 public:
  explicit ManifestFile(leveldb::WritableFile* file) : file_(file) {}

  leveldb::Status Append(const leveldb::Slice& bytes) override {
    return status_.ok() ? status_ = file_->Append(bytes) : status_;
  }
  leveldb::Status Flush() override { return status_.ok() ? status_ = file_->Flush() : status_; }
  leveldb::Status Sync() override { return status_.ok() ? status_ = file_->Sync() : status_; }
  leveldb::Status Close() override { return file_->Close(); }

 private:
  const std::unique_ptr<leveldb::WritableFile> file_;
  leveldb::Status status_;
};

class ReadingEnv final : public leveldb::EnvWrapper {
 public:
  explicit ReadingEnv(leveldb::Env* base) : EnvWrapper(base), memory_(leveldb::NewMemEnv(base)) {}

  leveldb::Status NewWritableFile(const std::string& name, leveldb::WritableFile** result) override {
    *result = nullptr;
    if (is_open_) return leveldb::Status::IOError(name, std::generic_category().message(ENOSPC));
    return memory_->NewWritableFile(name, result);
  }
  leveldb::Status NewRandomAccessFile(const std::string& name, leveldb::RandomAccessFile** result) override {
    return (memory_->FileExists(name) ? memory_.get() : target())->NewRandomAccessFile(name, result);
  }
  /// Naming the new manifest ends the opening. Compactions, which would fill the memory, come after it.
  leveldb::Status RenameFile(const std::string& from, const std::string& to) override {
    is_open_ = to.ends_with("/CURRENT");
    return memory_->RenameFile(from, to);
  }
  leveldb::Status RemoveFile(const std::string& name) override { return memory_->RemoveFile(name); }

 private:
  const std::unique_ptr<leveldb::Env> memory_;
  std::atomic<bool> is_open_ = false;
};

}  // namespace

std::unique_ptr<leveldb::Env> make_reading_env(leveldb::Env* base) {
  return std::make_unique<ReadingEnv>(base);
}

leveldb::Status LevelDbEnv::NewSequentialFile(const std::string& name, leveldb::SequentialFile** result) {
  *result = nullptr;
  std::string bytes;
  leveldb::Status status = leveldb::ReadFileToString(target(), name, &bytes);
  // Opening reads this, the manifest that it names, and then the logs in order.
  if (name.ends_with("/CURRENT")) {
    next_sequence_.reset();
  } else if (status.ok()) {
    status = trim_log(name, bytes);
  }
  if (status.ok()) *result = new BytesFile(std::move(bytes));
  return status;
}

leveldb::Status LevelDbEnv::trim_log(const std::string& name, std::string& bytes) {
  std::optional<uint64_t> first;
  uint64_t end = 0;
  const LogSurvey survey = read_leveldb_log(bytes, [&](std::string_view record) {
    const LoggedBatch batch(record);
    if (!first) first = batch.sequence;
    end = batch.sequence + batch.count;
  });
  if (survey.is_damaged)
    return leveldb::Status::Corruption(name,
                                       concat("a record after byte ", survey.sound_bytes, " is damaged"));
  if (survey.sound_bytes < bytes.size())
    write_log(LogLevel::warning, concat(name, " ends in a write that was never finished, which is dropped."));
  bytes.resize(survey.sound_bytes);
  if (!name.ends_with(".log") || (syncs_writes_ && !first)) return leveldb::Status::OK();

  // Unsynced, a log can lose its end while the next one survives. LevelDB would replay that over the gap.
  const bool follows = !next_sequence_ || next_sequence_ == first;
  if (!follows && syncs_writes_)
    return leveldb::Status::Corruption(name, "the log before it has lost its end");
  if (!follows) bytes.clear();
  next_sequence_ = follows ? end : 0;
  return leveldb::Status::OK();
}

leveldb::Status LevelDbEnv::NewWritableFile(const std::string& name, leveldb::WritableFile** result) {
  // A new store's first log must not reach the disk without CURRENT, or it would pass for a damaged store.
  leveldb::Status status = name.ends_with(".log") ? sync_rename() : leveldb::Status::OK();
  if (status.ok()) status = target()->NewWritableFile(name, result);
  // A write that is synced to a log is still lost if the log's name never reached the disk. A table's name is
  // synced by LevelDB, but only after the manifest has been told of it.
  if (status.ok() && (name.ends_with(".log") || name.ends_with(".ldb"))) {
    status = sync_folder();
    if (!status.ok()) delete std::exchange(*result, nullptr);
  }
  if (status.ok() && name.ends_with(".log")) {
    *result = new LogFile(*result, syncer_);
    guard_.log_started();
  }
  if (status.ok() && name.ends_with(".ldb") && !folder_.empty()) *result = new TableFile(*result, name);
  if (status.ok() && name.starts_with(folder_ + "/MANIFEST-")) *result = new ManifestFile(*result);
  return status;
}

// The sync is left for later. If it failed here, LevelDB would remove the manifest that CURRENT now names.
leveldb::Status LevelDbEnv::RenameFile(const std::string& from, const std::string& to) {
  rename_is_unsynced_ = true;
  return target()->RenameFile(from, to);
}

leveldb::Status LevelDbEnv::RemoveFile(const std::string& name) {
  const leveldb::Status status = sync_rename();
  return status.ok() ? target()->RemoveFile(name) : status;
}

leveldb::Status LevelDbEnv::sync_rename() {
  leveldb::Status status = rename_is_unsynced_ ? sync_folder() : leveldb::Status::OK();
  if (status.ok()) rename_is_unsynced_ = false;
  return status;
}

leveldb::Status LevelDbEnv::NewLogger(const std::string& /*name*/, leveldb::Logger** result) {
  *result = new DebugLogger;
  return leveldb::Status::OK();
}

void LevelDbEnv::Schedule(void (*function)(void*), void* argument) {
  compactor_.post([this, function, argument] { guard_.run_job([&] { function(argument); }); });
}

leveldb::Status LevelDbEnv::sync_folder() const {
  try {
    if (!folder_.empty()) File::open(folder_).sync();
    return leveldb::Status::OK();
  } catch (const Error& error) {
    return leveldb::Status::IOError(folder_, error.name() == "insufficient_storage"
                                                 ? std::generic_category().message(ENOSPC)
                                                 : error.reason());
  }
}

}  // namespace coppice
