#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "support/function_ref.hpp"

namespace coppice {

/// Immutable bytes that may be too large for memory. Any thread may read.
class Content {
 public:
  virtual ~Content() = default;

  virtual uint64_t size() const = 0;
  /// Appends exactly `length` bytes from `offset`, or throws.
  virtual void read(uint64_t offset, size_t length, std::string& out) const = 0;
  /// The file that holds exactly these bytes, or empty, so that storage can link it instead of copying.
  virtual std::string_view file_path() const { return {}; }

  std::string read_all() const;
  void for_each_chunk(FunctionRef<void(std::string_view)> visit) const;
};

using ContentPtr = std::shared_ptr<const Content>;

ContentPtr memory_content(std::string bytes);
/// The file must not change. It is opened at the first read.
ContentPtr file_content(std::string path, uint64_t size);

/// Collects a stream as Content: in memory while it is small, then in a file in `spool_folder`, which is
/// removed with the Content.
class ContentWriter {
 public:
  explicit ContentWriter(std::string spool_folder);
  ~ContentWriter();
  ContentWriter(ContentWriter&&) noexcept;
  ContentWriter& operator=(ContentWriter&&) noexcept;

  void append(std::string_view bytes);
  uint64_t size() const;
  /// Ends the stream. The writer must not be used afterwards.
  ContentPtr finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice
