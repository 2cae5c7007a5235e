#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// The outer layer of a stream: a signature, then blocks that are each compressed and checksummed by
// themselves. So nothing is acted on before it is verified, and an idle stream holds no compressor.
// docs/stream-protocol.md specifies it.
namespace coppice::replication {

inline constexpr std::string_view stream_media_type = "application/vnd.coppice.stream";
/// A request that starts with the bytes of attachments.
inline constexpr std::string_view upload_media_type = "application/vnd.coppice.upload";
inline constexpr std::string_view stream_signature = "CPS1";

/// Empty `plain` makes a heartbeat.
void append_block(std::string& out, std::string_view plain);
/// One block of all the parts, each of which is given its own entropy code.
void append_block(std::string& out, std::span<const std::string_view> parts);

/// Finds the blocks in bytes that arrive in pieces of any size.
class BlockReader {
 public:
  void feed(std::string_view bytes);
  /// Replaces `plain` with the next block other than a heartbeat, or returns false if it has not all arrived.
  /// Throws Error "bad_request" if it is damaged, and "too_large" if it would inflate past `max_bytes`.
  bool next(std::string& plain, uint64_t max_bytes);
  bool has_unread_bytes() const { return read_ < buffer_.size(); }

 private:
  std::string buffer_;
  size_t read_ = 0;
  bool past_signature_ = false;
};

}  // namespace coppice::replication
