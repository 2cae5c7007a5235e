#include "engine/leveldb_table_file.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace coppice {
namespace {

constexpr uint64_t piece_bytes = uint64_t{1} << 20;

/// Only a hint. The sync that follows does whatever this has not, and reports any failure.
void start_writing_to_disk([[maybe_unused]] const std::string& path, [[maybe_unused]] uint64_t piece) {
#ifdef __GLIBC__
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::sync_file_range(descriptor, static_cast<off_t>(piece * piece_bytes), piece_bytes, SYNC_FILE_RANGE_WRITE);
  ::close(descriptor);
#endif
}

}  // namespace

leveldb::Status TableFile::Append(const leveldb::Slice& bytes) {
  const uint64_t piece = size_ / piece_bytes;
  size_ += bytes.size();
  leveldb::Status status = file_->Append(bytes);
  if (!status.ok() || size_ / piece_bytes == piece) return status;
  status = file_->Flush();
  start_writing_to_disk(path_, piece);
  return status;
}

}  // namespace coppice
