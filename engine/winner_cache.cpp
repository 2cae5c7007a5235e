#include "engine/winner_cache.hpp"

#include <list>
#include <mutex>
#include <unordered_map>

namespace coppice {
namespace {

/// Enough that readers seldom meet, and that a commit of a few documents leaves most shards filling.
constexpr size_t shard_count = 32;
/// A larger document would push out many others, and costs more to send than to read.
constexpr size_t max_entry_bytes = size_t{16} << 10;
/// The nodes of the list and the table, and the allocator's own share.
constexpr size_t entry_overhead_bytes = 176;

size_t weight_of(const Document& document) {
  size_t bytes = entry_overhead_bytes + sizeof(Document) + document.id.size() + document.body.size();
  for (const Attachment& stub : document.attachments) {
    bytes +=
        sizeof stub + stub.name.size() + stub.content_type.size() + stub.digest.size() + stub.blob.size();
  }
  return bytes;
}

}  // namespace

struct WinnerCache::Shard {
  struct Entry {
    uint64_t space;
    Document winner;
    Key key;
  };

  void erase(Key key) {
    const auto place = places.find(key);
    if (place == places.end()) return;
    bytes -= weight_of(place->second->winner);
    newest_first.erase(place->second);
    places.erase(place);
  }

  void insert(std::list<Entry>& entry, size_t max_bytes) {
    erase(entry.front().key);
    places.emplace(entry.front().key, entry.begin());
    bytes += weight_of(entry.front().winner);
    newest_first.splice(newest_first.begin(), entry);
    while (bytes > max_bytes) erase(newest_first.back().key);
  }

  std::mutex mutex;
  std::list<Entry> newest_first;
  std::unordered_map<Key, std::list<Entry>::iterator> places;
  size_t bytes = 0;
  /// Grows as changes begin and again as they end, so it is odd while they are under way.
  uint64_t version = 0;
};

WinnerCache::Key WinnerCache::key_of(uint64_t space, std::string_view id) {
  return std::hash<std::string_view>()(id) + space;
}

WinnerCache::WinnerCache(size_t max_bytes)
    : shard_bytes_(max_bytes / shard_count), shards_(std::make_unique<Shard[]>(shard_count)) {}

WinnerCache::~WinnerCache() = default;

std::optional<Document> WinnerCache::find(uint64_t space, std::string_view id,
                                          FunctionRef<std::optional<Document>()> load) {
  const Key key = key_of(space, id);
  Shard& shard = shards_[key % shard_count];
  std::unique_lock lock(shard.mutex);
  if (const auto place = shard.places.find(key);
      place != shard.places.end() && place->second->space == space && place->second->winner.id == id) {
    shard.newest_first.splice(shard.newest_first.begin(), shard.newest_first, place->second);
    return place->second->winner;
  }
  const uint64_t version = shard.version;
  lock.unlock();

  std::optional<Document> winner = load();
  if (!winner || version % 2 == 1 || weight_of(*winner) > std::min(max_entry_bytes, shard_bytes_))
    return winner;
  std::list<Shard::Entry> entry;
  entry.push_back({space, *winner, key});
  lock.lock();
  if (shard.version == version) shard.insert(entry, shard_bytes_);
  return winner;
}

void WinnerCache::begin_changes(std::span<const Key> keys) {
  for (const Key key : keys) {
    Shard& shard = shards_[key % shard_count];
    const std::lock_guard lock(shard.mutex);
    shard.version |= 1;
    shard.erase(key);
    changing_ |= uint32_t{1} << key % shard_count;
  }
}

void WinnerCache::end_changes() {
  for (size_t index = 0; changing_ != 0; ++index, changing_ >>= 1) {
    if (changing_ % 2 == 0) continue;
    const std::lock_guard lock(shards_[index].mutex);
    ++shards_[index].version;
  }
}

}  // namespace coppice
