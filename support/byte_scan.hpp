#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

// Searches text eight bytes at a time. JSON's strings are mostly too short to repay a call to memchr.
namespace coppice {

static_assert(std::endian::native == std::endian::little);

inline constexpr uint64_t every_byte = 0x0101010101010101;
inline constexpr uint64_t high_bits = every_byte * 0x80;

/// These set the high bit of the first byte that matches. Later bytes may be marked wrongly.
inline uint64_t bytes_below(uint64_t word, uint8_t limit) {
  return (word - every_byte * limit) & ~word & high_bits;
}
inline uint64_t bytes_equal(uint64_t word, uint8_t byte) {
  return bytes_below(word ^ (every_byte * byte), 1);
}

/// The position of the first byte at or after `from` that `mark` marks, or the size of `text`.
template <class Mark>
size_t find_marked_byte(std::string_view text, size_t from, Mark mark) {
  uint64_t word = 0;
  for (; from + sizeof word <= text.size(); from += sizeof word) {
    std::memcpy(&word, text.data() + from, sizeof word);
    if (const uint64_t marks = mark(word)) return from + static_cast<size_t>(std::countr_zero(marks)) / 8;
  }
  for (; from < text.size(); ++from) {
    if (mark(uint64_t{static_cast<uint8_t>(text[from])}) & 0x80) return from;
  }
  return text.size();
}

}  // namespace coppice
