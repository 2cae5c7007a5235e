#pragma once

#include "database/database.hpp"
#include "engine/partial_content.hpp"

namespace coppice::replication {

/// The server's side of one upload: the bytes of a cargo from `offset` on, and after the last of them the
/// stream that stores their revision. It waits for the disk. One thread at a time may use it.
class UploadReceiver {
 public:
  /// Throws Error "bad_request", "too_large", or "conflict" if fewer than `offset` bytes have been kept.
  UploadReceiver(Database database, std::string_view transfer, uint64_t length, uint64_t offset);

  void write(std::string_view bytes);
  /// The whole reply, which is a stream. Throws what Responder does.
  std::string finish();
  /// Keeps what has arrived, and `last` after it.
  void cut_off(std::string_view last) noexcept;

 private:
  const Database database_;
  const uint64_t length_;
  PartialContent cargo_;
  ContentWriter request_;
  /// False after a failure, when more bytes would not follow on from those before.
  bool is_open_ = true;
};

}  // namespace coppice::replication
