#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace coppice {

/// An open file or folder. Failures throw Error "insufficient_storage" when the disk is full, and
/// otherwise "io_error".
class File {
 public:
  static File open(const std::string& path);
  static File open_to_append(const std::string& path);
  /// A new file that only its owner can read.
  static File create(const std::string& path);
  /// Opens or creates a file, and locks it for as long as it is open. Nothing if it is locked already.
  static std::optional<File> try_lock(const std::string& path);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// Appends exactly `length` bytes to `out`.
  void read(uint64_t offset, size_t length, std::string& out) const;
  /// Appends at most that many, and says how many: none at the end of the file.
  size_t read_some(uint64_t offset, size_t length, std::string& out) const;
  void append(std::string_view bytes);
  /// Replaces the contents in place, with no promise about a crash.
  void overwrite(std::string_view bytes);
  void sync() const;

 private:
  File(const std::string& path, int flags);

  int descriptor_;
};

/// An unused name in a folder. A file of that name is removed along with this object.
class TemporaryPath {
 public:
  explicit TemporaryPath(const std::string& folder);
  TemporaryPath(TemporaryPath&& other) noexcept;
  TemporaryPath& operator=(TemporaryPath&& other) noexcept;
  ~TemporaryPath();

  const std::string& str() const { return path_; }
  /// Renames the file, which is then no longer removed.
  void move_to(const std::string& path);

 private:
  std::string path_;
};

/// Makes a folder, and any missing parents, so that they survive a power cut. Only the owner may enter.
void create_folders_durably(const std::string& path);

/// After a power cut the file holds either its old contents or all of `bytes`.
void replace_file_durably(const std::string& path, std::string_view bytes);

std::string read_file(const std::string& path);

/// Throws the Error for `code`, an errno value, saying that we could not do `action`.
[[noreturn]] void throw_io_error(std::string_view action, int code);

}  // namespace coppice
