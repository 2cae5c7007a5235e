#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "http/request.hpp"
#include "support/function_ref.hpp"

namespace coppice {
class GzipInflater;
}

namespace coppice::http {

/// Keeps one request's body within its limits, and undoes its Content-Encoding.
class BodyGuard {
 public:
  /// `memory_in_use` counts the large bodies of all requests. Throws Error "too_large" if the announced
  /// `length` is over `limit`, and "bad_content_type" for an encoding other than gzip.
  BodyGuard(const Request& request, std::optional<uint64_t> length, uint64_t limit,
            std::atomic<uint64_t>& memory_in_use);
  ~BodyGuard();

  /// Counts bytes as they come off the wire. Throws Error "too_large".
  void count(size_t bytes);
  /// Appends to a body that is held whole. Throws Error "service_unavailable" if there are too many such.
  void hold(std::string& body, std::string_view bytes);

  bool is_compressed() const { return inflater_ != nullptr; }
  /// Passes on the plain bytes. It may run on another thread than `count`.
  void decode(std::string_view bytes, FunctionRef<void(std::string_view)> output);
  /// Throws Error "bad_request" if a compressed body was cut short.
  void finish_decoding() const;

 private:
  uint64_t limit_;
  uint64_t received_ = 0;
  std::atomic<uint64_t>& memory_in_use_;
  uint64_t memory_charged_ = 0;
  std::unique_ptr<GzipInflater> inflater_;
};

}  // namespace coppice::http
