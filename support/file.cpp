#include "support/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "support/error.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

std::string parent_of(const std::string& path) {
  std::filesystem::path whole = std::filesystem::absolute(path);
  if (!whole.has_filename()) whole = whole.parent_path();
  return whole.parent_path();
}

}  // namespace

void throw_io_error(std::string_view action, int code) {
  throw Error(code == ENOSPC || code == EDQUOT || code == EFBIG ? "insufficient_storage" : "io_error",
              concat("Cannot ", action, ": ", std::generic_category().message(code), "."));
}

File::File(const std::string& path, int flags) : descriptor_(::open(path.c_str(), flags | O_CLOEXEC, 0600)) {
  if (descriptor_ < 0) throw_io_error("open " + path, errno);
}

File File::open(const std::string& path) { return {path, O_RDONLY}; }

File File::create(const std::string& path) { return {path, O_RDWR | O_CREAT | O_EXCL | O_APPEND}; }

File File::open_to_append(const std::string& path) { return {path, O_RDWR | O_APPEND}; }

std::optional<File> File::try_lock(const std::string& path) {
  File file(path, O_RDWR | O_CREAT | O_APPEND);
  if (::flock(file.descriptor_, LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK) throw_io_error("lock " + path, errno);
  return std::nullopt;
}

File::File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

size_t File::read_some(uint64_t offset, size_t length, std::string& out) const {
  const size_t start = out.size();
  out.resize(start + length);
  ssize_t count = 0;
  while ((count = ::pread(descriptor_, out.data() + start, length, static_cast<off_t>(offset))) < 0) {
    if (errno != EINTR) throw_io_error("read a file", errno);
  }
  out.resize(start + static_cast<size_t>(count));
  return static_cast<size_t>(count);
}

void File::read(uint64_t offset, size_t length, std::string& out) const {
  for (size_t done = 0; done < length;) {
    const size_t count = read_some(offset + done, length - done, out);
    if (count == 0) throw corruption("A file is shorter than it was written.");
    done += count;
  }
}

void File::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw_io_error("write a file", errno);
    if (count > 0) bytes.remove_prefix(static_cast<size_t>(count));
  }
}

void File::overwrite(std::string_view bytes) {
  if (::ftruncate(descriptor_, 0) != 0) throw_io_error("empty a file", errno);
  append(bytes);
}

void File::sync() const {
#ifdef __APPLE__
  // There, fsync stops at the drive's cache.
  const int result = ::fcntl(descriptor_, F_FULLFSYNC);
#else
  const int result = ::fsync(descriptor_);
#endif
  if (result != 0) throw_io_error("sync a file", errno);
}

TemporaryPath::TemporaryPath(const std::string& folder)
    : path_(concat(folder, "/.coppice-", random_uuid())) {}

TemporaryPath::TemporaryPath(TemporaryPath&& other) noexcept : path_(std::exchange(other.path_, {})) {}

TemporaryPath& TemporaryPath::operator=(TemporaryPath&& other) noexcept {
  std::swap(path_, other.path_);
  return *this;
}

TemporaryPath::~TemporaryPath() {
  if (!path_.empty()) ::unlink(path_.c_str());
}

void TemporaryPath::move_to(const std::string& path) {
  if (::rename(path_.c_str(), path.c_str()) != 0) throw_io_error("write " + path, errno);
  path_.clear();
}

void create_folders_durably(const std::string& path) {
  std::error_code unreadable;
  if (std::filesystem::is_directory(path, unreadable)) return;
  const std::string parent = parent_of(path);
  create_folders_durably(parent);
  if (::mkdir(path.c_str(), 0700) != 0) {
    const int code = errno;
    if (!std::filesystem::is_directory(path, unreadable)) throw_io_error("create the folder " + path, code);
  }
  try {
    File::open(parent).sync();
  } catch (const Error&) {
    // The next call would take it for durable.
    ::rmdir(path.c_str());
    throw;
  }
}

void replace_file_durably(const std::string& path, std::string_view bytes) {
  const std::string folder = parent_of(path);
  TemporaryPath draft(folder);
  File file = File::create(draft.str());
  file.append(bytes);
  file.sync();
  draft.move_to(path);
  File::open(folder).sync();
}

std::string read_file(const std::string& path) {
  constexpr size_t chunk_bytes = 16384;
  const File file = File::open(path);
  std::string bytes;
  while (file.read_some(bytes.size(), chunk_bytes, bytes) > 0) {
  }
  return bytes;
}

}  // namespace coppice
