#include "support/key_order.hpp"

#include <algorithm>

namespace coppice {
namespace {

/// A key's first bytes as a number, which settles most comparisons without a call to memcmp.
uint64_t head_of(std::string_view key) {
  uint64_t head = 0;
  for (size_t at = 0; at < sizeof head; ++at)
    head = head << 8 | (at < key.size() ? static_cast<uint8_t>(key[at]) : 0U);
  return head;
}

}  // namespace

std::vector<uint32_t> key_order(size_t count, FunctionRef<std::string_view(size_t)> key_at) {
  struct Key {
    uint64_t head = 0;
    std::string_view bytes;
  };
  std::vector<Key> keys(count);
  std::vector<uint32_t> order(count);
  for (uint32_t index = 0; index < count; ++index) {
    const std::string_view key = key_at(index);
    keys[index] = {head_of(key), key};
    order[index] = index;
  }
  std::sort(order.begin(), order.end(), [&](uint32_t one, uint32_t other) {
    if (keys[one].head != keys[other].head) return keys[one].head < keys[other].head;
    const int rest = keys[one].bytes.compare(keys[other].bytes);
    return rest != 0 ? rest < 0 : one < other;
  });
  return order;
}

}  // namespace coppice
