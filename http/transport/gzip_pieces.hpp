#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace coppice::http {

/// Makes one gzip stream out of pieces, each of which the client can read as soon as it has it. Unlike
/// GzipDeflater it keeps no window between pieces, so a waiting feed costs 12 bytes instead of 260 kB.
class GzipPieces {
 public:
  enum class Piece { more_follow, last };

  std::string compress(std::string_view plain, Piece piece);

 private:
  bool started_ = false;
  uint32_t checksum_ = 0;
  uint32_t size_ = 0;
};

}  // namespace coppice::http
