#pragma once

#include <array>
#include <list>
#include <mutex>
#include <unordered_map>

#include "views/index/page.hpp"

namespace coppice {

struct PageAddress {
  /// IndexState::number.
  uint64_t index = 0;
  uint64_t page = 0;

  bool operator==(const PageAddress&) const = default;
  struct Hash {
    size_t operator()(const PageAddress& address) const noexcept { return address.index ^ address.page; }
  };
};

/// The pages that were used last. A committed page never changes, so an entry is never out of date. Any
/// thread may call any method.
class PageCache {
 public:
  explicit PageCache(size_t max_bytes) : max_bytes_(max_bytes) {}

  /// Null if it is not here.
  PagePtr find(PageAddress address);
  void insert(PageAddress address, PagePtr page);
  void erase(PageAddress address);

 private:
  using Entries = std::list<std::pair<PageAddress, PagePtr>>;
  struct Shard {
    std::mutex mutex;
    Entries newest_first;
    std::unordered_map<PageAddress, Entries::iterator, PageAddress::Hash> places;
    size_t bytes = 0;

    void remove(Entries::iterator entry);
  };

  Shard& shard_of(PageAddress address) { return shards_[PageAddress::Hash()(address) % shards_.size()]; }

  const size_t max_bytes_;
  std::array<Shard, 8> shards_;
};

}  // namespace coppice
