#include "support/bytes.hpp"

#include <bit>

#include "support/error.hpp"

namespace coppice {

void put_ordered(std::string& out, uint64_t value) {
  const int size = (static_cast<int>(std::bit_width(value)) + 7) / 8;
  out += static_cast<char>(size);
  for (int shift = (size - 1) * 8; shift >= 0; shift -= 8) out += static_cast<char>(value >> shift);
}

uint64_t ByteReader::ordered() {
  const uint8_t size = byte();
  if (size > sizeof(uint64_t)) fail();
  uint64_t value = 0;
  for (const char next : bytes(size)) value = value << 8 | static_cast<uint8_t>(next);
  return value;
}

void ByteReader::fail() { throw corruption("A record is cut short or malformed."); }

}  // namespace coppice
