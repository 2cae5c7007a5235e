#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace coppice {

/// An open file or folder. Failures throw Error "insufficient_storage" when the disk is full, and
/// otherwise "io_error".
class File {
 public:
  static File open(const std::string& path);
  /// A new file that only its owner can read.
  static File create(const std::string& path);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// Appends exactly `length` bytes to `out`.
  void read(uint64_t offset, size_t length, std::string& out) const;
  void append(std::string_view bytes);
  void sync() const;

 private:
  File(const std::string& path, int flags);

  int descriptor_;
};

/// Makes a folder, and any missing parents, so that they survive a power cut. Only the owner may enter.
void create_folders_durably(const std::string& path);

/// After a power cut the file holds either its old contents or all of `bytes`.
void replace_file_durably(const std::string& path, std::string_view bytes);

std::string read_file(const std::string& path);

/// Throws the Error for `code`, an errno value, saying that we could not do `action`.
[[noreturn]] void throw_io_error(std::string_view action, int code);

}  // namespace coppice
