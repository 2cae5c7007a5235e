#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "support/file.hpp"
#include "support/function_ref.hpp"

namespace coppice::cli {

/// A file or standard input, as UTF-8 with no byte-order mark, a chunk at a time. Methods throw Error
/// "io_error", "bad_request" for what is not text, or "interrupted".
class Input {
 public:
  /// "-" is standard input. With no `encoding`, a byte-order mark tells UTF-16 from UTF-8.
  explicit Input(const std::string& path, const std::string& encoding = {});
  ~Input();
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  /// For messages.
  const std::string& name() const { return name_; }
  /// About the first megabyte.
  std::string_view head() const { return head_; }
  /// Visits the text from its start. A pipe can be read again only if make_repeatable came first.
  void read(FunctionRef<void(std::string_view)> visit);
  /// Copies a pipe to a temporary file.
  void make_repeatable();

  /// How much the latest `read` has read, unless this is a pipe.
  std::optional<double> fraction_read() const;
  /// A hash of all the bytes, or for a pipe, random bytes.
  std::string fingerprint() const;

 private:
  class Decoder;

  void read_head(const std::string& encoding);
  /// Replaces `bytes`. False at the end.
  bool read_bytes(std::string& bytes);
  std::string_view decode(const std::string& bytes);

  std::string name_;
  int descriptor_ = 0;
  /// Set if the bytes can be read at any offset.
  std::optional<File> file_;
  uint64_t size_ = 0;
  uint64_t offset_ = 0;

  std::unique_ptr<Decoder> decoder_;
  std::string head_;
  /// The bytes that the head was made from.
  std::string first_bytes_;
  bool has_ended_ = false;
};

std::string temporary_folder();
/// Empty, and gone when it is closed or the program ends.
File temporary_file();

/// A JSON object given on the command line as itself, as a file's name, or as "-" for standard input.
std::string read_object_argument(const std::string& argument);

}  // namespace coppice::cli
