#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "views/index/index_definition.hpp"

namespace coppice {

/// A node of a B+tree: a byte for its level, then sorted keys and values, each with its length. On level 0
/// these are the rows. Above, each key is the first one below it, and each value a Subtree. A page never
/// changes: an update writes a new one under a new number.
class Page {
 public:
  /// Throws Error "corruption".
  explicit Page(std::string bytes);

  size_t level() const { return static_cast<uint8_t>(bytes_[0]); }
  size_t size() const { return slots_.size(); }
  std::string_view key(size_t index) const { return {&bytes_[slots_[index].key], slots_[index].key_size}; }
  std::string_view value(size_t index) const {
    return {&bytes_[slots_[index].value], slots_[index].value_size};
  }
  /// How many keys are less than `bound`.
  size_t count_before(std::string_view bound) const;

  const std::string& bytes() const { return bytes_; }
  size_t memory() const { return sizeof(Page) + bytes_.capacity() + slots_.capacity() * sizeof(Slot); }

 private:
  struct Slot {
    uint32_t key, key_size, value, value_size;
  };

  std::string bytes_;
  std::vector<Slot> slots_;
};

using PagePtr = std::shared_ptr<const Page>;

/// What a parent knows of a page and everything below it.
struct Subtree {
  uint64_t page = 0;
  uint64_t rows = 0;
  uint64_t bytes = 0;
  /// The Reducer's, or empty.
  std::string_view summary;

  /// No bytes stand for an empty tree.
  static Subtree decode(std::string_view encoded);
  std::string encode() const;
};

/// Appends the value under which a row is stored. `id_offset` is where the id starts in its position.
void append_row_value(std::string& out, size_t id_offset, JsonView key, JsonView value);
/// Reads a row of a view from a page on level 0. `scratch` may hold the id.
IndexRow read_row(const Page& page, size_t index, std::string& scratch);

}  // namespace coppice
