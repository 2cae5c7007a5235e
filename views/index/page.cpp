#include "views/index/page.hpp"

#include <algorithm>

#include "support/bytes.hpp"
#include "support/error.hpp"

namespace coppice {

Page::Page(std::string bytes) : bytes_(std::move(bytes)) {
  const auto offset_of = [&](std::string_view part) {
    return static_cast<uint32_t>(part.data() - bytes_.data());
  };
  ByteReader reader(bytes_);
  reader.byte();
  slots_.reserve(std::min<size_t>(bytes_.size() / 32, 128));
  do {
    const std::string_view key = reader.sized();
    const std::string_view value = reader.sized();
    slots_.push_back({offset_of(key), static_cast<uint32_t>(key.size()), offset_of(value),
                      static_cast<uint32_t>(value.size())});
  } while (!reader.empty());
}

size_t Page::count_before(std::string_view bound) const {
  const auto is_before = [&](const Slot& slot) {
    return std::string_view(&bytes_[slot.key], slot.key_size) < bound;
  };
  return std::partition_point(slots_.begin(), slots_.end(), is_before) - slots_.begin();
}

Subtree Subtree::decode(std::string_view encoded) {
  if (encoded.empty()) return {};
  ByteReader reader(encoded);
  return {
      .page = reader.varint(), .rows = reader.varint(), .bytes = reader.varint(), .summary = reader.rest()};
}

std::string Subtree::encode() const {
  std::string encoded;
  for (const uint64_t number : {page, rows, bytes}) put_varint(encoded, number);
  return encoded += summary;
}

void append_row_value(std::string& out, size_t id_offset, JsonView key, JsonView value) {
  put_varint(out, id_offset);
  put_sized(out, key.text());
  out += value.text();
}

IndexRow read_row(const Page& page, size_t index, std::string& scratch) {
  ByteReader position(page.key(index));
  ByteReader value(page.value(index));
  position.bytes(value.varint());
  return {.position = page.key(index),
          .id = read_terminated(position.rest(), scratch),
          .key = JsonView::trusted(value.sized()),
          .value = JsonView::trusted(value.rest())};
}

}  // namespace coppice
