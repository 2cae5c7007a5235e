#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "support/function_ref.hpp"

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's name.

namespace coppice {

/// Inflates a gzip stream that arrives in pieces of any size, in constant memory.
class GzipInflater {
 public:
  explicit GzipInflater(uint64_t max_output);

  /// Passes on the plain bytes, in pieces. Throws Error "bad_request" if the stream is damaged, and
  /// "too_large" as soon as it would pass `max_output`.
  void feed(std::string_view compressed, FunctionRef<void(std::string_view)> output);
  /// Throws Error "bad_request" if the stream was cut short.
  void finish() const;

 private:
  std::unique_ptr<z_stream_s, void (*)(z_stream_s*)> stream_;
  uint64_t room_;
  bool complete_ = false;
};

/// Makes a gzip stream, favouring speed. It holds about 260 kB.
class GzipDeflater {
 public:
  GzipDeflater();

  /// Appends to `out` whatever is ready, which may be nothing.
  void write(std::string_view plain, std::string& out);
  /// Appends enough for the reader to get everything written so far.
  void flush(std::string& out);
  /// Ends the stream. The deflater is then ready for another.
  void finish(std::string& out);

 private:
  void drain(int flush_mode, std::string& out);

  std::unique_ptr<z_stream_s, void (*)(z_stream_s*)> stream_;
};

std::string gzip(std::string_view plain);
/// Throws as GzipInflater does.
std::string gunzip(std::string_view compressed, uint64_t max_output);
/// The same compression in zlib's own wrapping. Throws Error "bad_request" unless it gives `size` bytes.
std::string inflate_zlib(std::string_view compressed, size_t size);

}  // namespace coppice
