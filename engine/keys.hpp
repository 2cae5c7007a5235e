#pragma once

#include <string>
#include <string_view>

#include "engine/rev_tree.hpp"
#include "engine/store.hpp"
#include "support/bytes.hpp"

// The keys of the documents store: a space, a kind, then a name or number. Space 0 belongs to the data
// folder, and each other space to one database. docs/storage.md describes the values.
namespace coppice {

inline constexpr uint64_t folder_space = 0;

/// The odd values between these are fences: keys that always exist, so that a scan that reaches the end of
/// one kind stops there instead of walking over the erased keys of the next.
enum class KeyKind : char {
  // In a database's space.
  note = 0,
  // In the folder's space.
  next_space = 2,
  database = 4,
  deleted_space = 6,
  partial = 8,
  // In a database's space, where the values above are free.
  access = 2,
  blob_holder = 6,
  // In any space.
  setting = 10,
  // In a database's space. Bodies come last, so that most new bytes land past the old ones.
  state = 12,
  local = 14,
  purge = 16,
  blob_use = 18,
  blob = 20,
  conflict = 22,
  document = 24,
  change = 26,
  body = 28,
};

inline std::string space_prefix(uint64_t space) {
  std::string key;
  put_ordered(key, space);
  return key;
}

inline std::string make_key(uint64_t space, KeyKind kind, std::string_view name = {}) {
  std::string key = space_prefix(space);
  key.reserve(key.size() + 1 + name.size());
  key += static_cast<char>(kind);
  key += name;
  return key;
}

inline std::string make_key(uint64_t space, KeyKind kind, uint64_t number) {
  std::string key = make_key(space, kind);
  put_ordered(key, number);
  return key;
}

inline std::vector<std::string> make_keys(uint64_t space, KeyKind kind,
                                          std::span<const std::string_view> names) {
  std::vector<std::string> keys;
  keys.reserve(names.size());
  for (const std::string_view name : names) keys.push_back(make_key(space, kind, name));
  return keys;
}

/// What follows the kind.
inline std::string_view key_name(std::string_view key) {
  ByteReader reader(key);
  reader.ordered();
  reader.byte();
  return reader.rest();
}

inline uint64_t key_number(std::string_view key) { return ByteReader(key_name(key)).ordered(); }

inline KeyRange all_keys(uint64_t space, KeyKind kind) {
  return KeyRange::with_prefix(make_key(space, kind));
}

/// The keys numbered from `first` up to, but without, `end`.
inline KeyRange numbered_keys(uint64_t space, KeyKind kind, uint64_t first, uint64_t end = UINT64_MAX) {
  return {make_key(space, kind, first), make_key(space, kind, end)};
}

inline void for_each_fence(uint64_t space, FunctionRef<void(const std::string&)> visit) {
  for (int fence = static_cast<int>(KeyKind::state) + 1; fence <= static_cast<int>(KeyKind::body) + 1;
       fence += 2) {
    visit(space_prefix(space) + static_cast<char>(fence));
  }
}

}  // namespace coppice
