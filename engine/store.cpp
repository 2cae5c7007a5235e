#include "engine/store.hpp"

namespace coppice {

KeyRange KeyRange::with_prefix(std::string_view prefix) {
  std::string end(prefix.substr(0, prefix.find_last_not_of('\xFF') + 1));
  ++end.back();
  return {std::string(prefix), std::move(end)};
}

void WriteBatch::put(std::string_view key, std::string_view value) {
  entries_.push_back(
      {bytes_.size(), static_cast<uint32_t>(key.size()), static_cast<uint32_t>(value.size()), false});
  bytes_.append(key).append(value);
}

void WriteBatch::erase(std::string_view key) {
  put(key, {});
  entries_.back().erases = true;
}

WriteBatch::Change WriteBatch::operator[](size_t index) const {
  const Entry& entry = entries_[index];
  const char* const start = bytes_.data() + entry.offset;
  Change change{.key = {start, entry.key_size}};
  if (!entry.erases) change.value.emplace(start + entry.key_size, entry.value_size);
  return change;
}

void WriteBatch::truncate(size_t count) {
  if (count >= entries_.size()) return;
  bytes_.resize(entries_[count].offset);
  entries_.resize(count);
}

void Store::transact(Attempt attempt) {
  recover();
  const WriteBatch& batch = attempt(*snapshot());
  if (!batch.empty()) write(batch);
}

bool Store::erase_range(KeyRange range, FunctionRef<bool()> keep_going) {
  // Small enough that other writers do not notice the wait.
  constexpr size_t keys_per_write = 2000;
  while (keep_going()) {
    WriteBatch batch;
    snapshot()->scan(range, Direction::ascending, [&](std::string_view key, std::string_view /*value*/) {
      batch.erase(key);
      return batch.size() < keys_per_write;
    });
    if (!batch.empty()) write(batch);
    if (batch.size() < keys_per_write) return true;
    range.begin = key_after(batch[batch.size() - 1].key);
  }
  return false;
}

}  // namespace coppice
