#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The building blocks of stored keys and records.
namespace coppice {

inline void put_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

/// A varint length, then the bytes.
inline void put_sized(std::string& out, std::string_view bytes) {
  put_varint(out, bytes.size());
  out += bytes;
}

/// A count of bytes, then that many big-endian: short, and byte order is numeric order. For keys.
void put_ordered(std::string& out, uint64_t value);

/// Reads what the functions above wrote. Throws Error "corruption" rather than read past the end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view bytes(uint64_t count) {
    if (count > rest_.size()) fail();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  uint8_t byte() { return static_cast<uint8_t>(bytes(1)[0]); }
  uint64_t varint() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint8_t next = byte();
      value |= uint64_t{next & 0x7FU} << shift;
      if (next < 0x80) return value;
    }
    fail();
  }
  /// A varint that counts the items to follow, each at least a byte, so it is safe to reserve.
  size_t count() {
    const uint64_t items = varint();
    if (items > rest_.size()) fail();
    return items;
  }
  std::string_view sized() { return bytes(varint()); }
  uint64_t ordered();

 private:
  [[noreturn]] static void fail();

  std::string_view rest_;
};

}  // namespace coppice
