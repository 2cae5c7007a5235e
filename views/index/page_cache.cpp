#include "views/index/page_cache.hpp"

namespace coppice {

void PageCache::Shard::remove(Entries::iterator entry) {
  bytes -= entry->second->memory();
  places.erase(entry->first);
  newest_first.erase(entry);
}

PagePtr PageCache::find(PageAddress address) {
  Shard& shard = shard_of(address);
  const std::lock_guard lock(shard.mutex);
  const auto place = shard.places.find(address);
  if (place == shard.places.end()) return nullptr;
  shard.newest_first.splice(shard.newest_first.begin(), shard.newest_first, place->second);
  return place->second->second;
}

void PageCache::insert(PageAddress address, PagePtr page) {
  Shard& shard = shard_of(address);
  const std::lock_guard lock(shard.mutex);
  if (shard.places.contains(address)) return;
  shard.bytes += page->memory();
  shard.newest_first.emplace_front(address, std::move(page));
  shard.places.emplace(address, shard.newest_first.begin());
  while (shard.bytes > max_bytes_ / shards_.size()) {
    shard.remove(std::prev(shard.newest_first.end()));
  }
}

void PageCache::erase(PageAddress address) {
  Shard& shard = shard_of(address);
  const std::lock_guard lock(shard.mutex);
  if (const auto place = shard.places.find(address); place != shard.places.end()) shard.remove(place->second);
}

}  // namespace coppice
