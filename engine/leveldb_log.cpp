#include "engine/leveldb_log.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <string>

namespace coppice {
namespace {

// A file is blocks, and a record is fragments that each lie within one: a checksum of what follows the
// length, the length, a type, and the bytes.
constexpr size_t block_bytes = 32768;
constexpr size_t length_offset = 4;
constexpr size_t type_offset = 6;
constexpr size_t header_bytes = 7;
enum FragmentType : char { whole = 1, first = 2, middle = 3, last = 4 };

/// A disk writes this much or nothing, and file systems show what was not written as zeros.
constexpr size_t sector_bytes = 512;

/// Takes a CRC-32C past one bit.
constexpr uint32_t crc_step(uint32_t crc) { return crc >> 1 ^ (crc & 1 ? 0x82F63B78 : 0); }

/// `[n][b]` is the effect of the byte b, followed by n more. LevelDB does not export its own.
constexpr auto crc_tables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = crc_step(crc);
      table[byte] = crc;
    }
  }
  return tables;
}();

uint32_t crc32c(std::string_view text) {
  const auto* byte = reinterpret_cast<const uint8_t*>(text.data());
  const auto* const end = byte + text.size();
  const auto& table = crc_tables;
  uint32_t crc = ~0U;
  for (; end - byte >= 8; byte += 8) {
    crc = table[7][(crc ^ byte[0]) & 0xFF] ^ table[6][(crc >> 8 ^ byte[1]) & 0xFF] ^
          table[5][(crc >> 16 ^ byte[2]) & 0xFF] ^ table[4][crc >> 24 ^ byte[3]] ^ table[3][byte[4]] ^
          table[2][byte[5]] ^ table[1][byte[6]] ^ table[0][byte[7]];
  }
  for (; byte != end; ++byte) crc = table[0][(crc ^ *byte) & 0xFF] ^ crc >> 8;
  return ~crc;
}

constexpr uint32_t mask_delta = 0xA282EAD8;
uint32_t masked(uint32_t crc) { return std::rotr(crc, 15) + mask_delta; }
uint32_t unmasked(uint32_t stored) { return std::rotl(stored - mask_delta, 15); }

/// What may be a fragment.
class Fragment {
 public:
  Fragment(std::string_view file, size_t start)
      : file_(file), start_(start), room_(file.substr(start, block_bytes - start % block_bytes)) {}

  bool is_sound() const {
    return fits() && type() >= whole && type() <= last && masked(crc_up_to(size())) == checksum();
  }
  char type() const { return room_[type_offset]; }
  size_t size() const { return header_bytes + little_endian(room_.substr(length_offset, 2)); }
  std::string_view bytes() const { return room_.substr(header_bytes, size() - header_bytes); }

  /// For one that is not sound, and that no other record follows.
  bool is_torn() const {
    if (room_.size() < header_bytes) return true;
    // The file goes on past this record, so it had been synced.
    if ((type() == whole || type() == last) && !is_blank(0) && start_ + size() < file_.size()) return false;
    if (const std::optional<size_t> offset = find_small_damage()) return is_blank(*offset);
    if (start_ + size() > file_.size()) return true;
    const size_t end = std::min(size(), room_.size());
    for (size_t offset = 0; offset < end; offset += sector_bytes - (start_ + offset) % sector_bytes) {
      if (is_blank(offset)) return true;
    }
    return false;
  }

 private:
  bool fits() const { return room_.size() >= header_bytes && size() <= room_.size(); }
  uint32_t checksum() const { return static_cast<uint32_t>(little_endian(room_.substr(0, length_offset))); }
  uint32_t crc_up_to(size_t end) const { return crc32c(room_.substr(type_offset, end - type_offset)); }

  /// Where the fragment is wrong, if the checksum proves that it is only the length, or only one bit.
  std::optional<size_t> find_small_damage() const {
    if (masked(crc_up_to(room_.size())) == checksum()) return length_offset;
    if (!fits()) return std::nullopt;
    const uint32_t crc = crc_up_to(size());
    if (const uint32_t wrong = masked(crc) ^ checksum(); std::has_single_bit(wrong))
      return std::countr_zero(wrong) / 8;
    // A CRC is linear: what a flipped bit does to it depends only on the distance from the end.
    uint32_t effect = 1;
    for (size_t distance = 0; distance < 8 * (size() - type_offset); ++distance) {
      effect = crc_step(effect);
      if (effect == (crc ^ unmasked(checksum()))) return size() - 1 - distance / 8;
    }
    return std::nullopt;
  }

  /// Whether the sector that holds this byte has only zeros, from the fragment's start on.
  bool is_blank(size_t offset) const {
    const size_t sector = (start_ + offset) / sector_bytes * sector_bytes;
    const size_t from = std::max(sector, start_);
    return file_.substr(from, sector + sector_bytes - from).find_first_not_of('\0') == std::string_view::npos;
  }

  std::string_view file_;
  size_t start_;
  /// From the start to the end of the block or file.
  std::string_view room_;
};

}  // namespace

LogSurvey read_leveldb_log(std::string_view file, FunctionRef<void(std::string_view)> visit) {
  LogSurvey survey;
  std::optional<Fragment> first_unsound;
  std::optional<std::string> unfinished;
  for (size_t at = 0; at < file.size();) {
    const Fragment fragment(file, at);
    const bool is_padding = block_bytes - at % block_bytes < header_bytes;
    if (is_padding || !fragment.is_sound()) {
      if (!is_padding && !first_unsound) first_unsound = fragment;
      if (!is_padding) unfinished.reset();
      ++at;
      continue;
    }
    at += fragment.size();
    if (fragment.type() == whole || fragment.type() == first) {
      // A write is synced before the next begins.
      if (first_unsound) survey.is_damaged = true;
      unfinished.emplace();
    }
    if (!unfinished) continue;
    if (fragment.type() != whole) *unfinished += fragment.bytes();
    if (fragment.type() == first || fragment.type() == middle) continue;
    visit(fragment.type() == whole ? fragment.bytes() : std::string_view(*unfinished));
    unfinished.reset();
    if (!first_unsound) survey.sound_bytes = at;
  }
  if (first_unsound && !first_unsound->is_torn()) survey.is_damaged = true;
  return survey;
}

}  // namespace coppice
