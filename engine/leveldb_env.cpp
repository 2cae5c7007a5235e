#include "engine/leveldb_env.hpp"

#include <cstdio>
#include <utility>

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

}  // namespace

leveldb::Status LevelDbEnv::NewWritableFile(const std::string& name, leveldb::WritableFile** result) {
  leveldb::Status status = target()->NewWritableFile(name, result);
  // A write that is synced to a log is still lost if the log's name never reached the disk.
  if (status.ok() && name.ends_with(".log")) {
    status = sync_folder();
    if (!status.ok()) delete std::exchange(*result, nullptr);
  }
  return status;
}

leveldb::Status LevelDbEnv::RenameFile(const std::string& from, const std::string& to) {
  const leveldb::Status status = target()->RenameFile(from, to);
  return status.ok() ? sync_folder() : status;
}

leveldb::Status LevelDbEnv::NewLogger(const std::string& /*name*/, leveldb::Logger** result) {
  *result = new DebugLogger;
  return leveldb::Status::OK();
}

void LevelDbEnv::Schedule(void (*function)(void*), void* argument) {
  compactor_.post([function, argument] { function(argument); });
}

leveldb::Status LevelDbEnv::sync_folder() const {
  try {
    if (!folder_.empty()) File::open(folder_).sync();
    return leveldb::Status::OK();
  } catch (const Error& error) {
    return leveldb::Status::IOError(folder_, error.reason());
  }
}

}  // namespace coppice
