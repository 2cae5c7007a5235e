#pragma once

#include <algorithm>
#include <cstdint>

namespace coppice::replication {

/// How much one request of some kind should carry, in any unit. It has no limit until a request is cut off.
/// Halving at each cut and growing by an eighth at each success settles at about one loss in seven requests.
class LinkShare {
 public:
  uint64_t limit() const { return limit_; }

  /// `size` is that of the request, so several that are cut off together count as one.
  void shrink(uint64_t size) { limit_ = std::min(limit_, std::max<uint64_t>(size / 2, 1)); }
  void grow() { limit_ = std::min(limit_ + limit_ / 8 + 1, unlimited); }

 private:
  static constexpr uint64_t unlimited = uint64_t{1} << 48;

  uint64_t limit_ = unlimited;
};

}  // namespace coppice::replication
