#include "engine/unmapped_files.hpp"

#include <leveldb/env.h>

#include "support/error.hpp"
#include "support/file.hpp"

namespace coppice {
namespace {

class UnmappedFile final : public leveldb::RandomAccessFile {
 public:
  explicit UnmappedFile(const std::string& path) : file_(File::open(path)) {}

  leveldb::Status Read(uint64_t offset, size_t length, leveldb::Slice* result, char* scratch) const override
      try {
    std::string bytes;
    file_.read_some(offset, length, bytes);
    *result = {scratch, bytes.copy(scratch, length)};
    return leveldb::Status::OK();
  } catch (const Error& error) {
    return leveldb::Status::IOError(error.reason());
  }

 private:
  File file_;
};

class UnmappedEnv final : public leveldb::EnvWrapper {
 public:
  UnmappedEnv() : EnvWrapper(leveldb::Env::Default()) {}

  leveldb::Status NewRandomAccessFile(const std::string& path, leveldb::RandomAccessFile** result) override
      try {
    *result = nullptr;
    *result = new UnmappedFile(path);
    return leveldb::Status::OK();
  } catch (const Error& error) {
    return leveldb::Status::IOError(error.reason());
  }
};

}  // namespace

leveldb::Env* unmapped_file_system() {
  // Never destroyed, as LevelDB's own is not.
  static auto* const file_system = new UnmappedEnv;
  return file_system;
}

}  // namespace coppice
