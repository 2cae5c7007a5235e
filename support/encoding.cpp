#include "support/encoding.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <climits>

namespace coppice {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";
constexpr uint8_t not_hex = 0xFF;
constexpr auto hex_values = [] {
  std::array<uint8_t, 256> values{};
  values.fill(not_hex);
  for (uint8_t value = 0; value < 16; ++value) {
    values[static_cast<uint8_t>(hex_digits[value])] = value;
    if (value >= 10) values['A' + value - 10] = value;
  }
  return values;
}();

// OpenSSL's block functions count in int.
constexpr size_t base64_block_bytes = size_t{3} << 20;

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace

void append_hex(std::string& out, std::string_view bytes) {
  const size_t start = out.size();
  out.resize(start + bytes.size() * 2);
  char* next = out.data() + start;
  for (const char byte : bytes) {
    *next++ = hex_digits[static_cast<uint8_t>(byte) >> 4];
    *next++ = hex_digits[static_cast<uint8_t>(byte) & 0xF];
  }
}

std::string to_hex(std::string_view bytes) {
  std::string out;
  append_hex(out, bytes);
  return out;
}

bool decode_hex(std::string_view hex, char* out) {
  if (hex.size() % 2 != 0) return false;
  unsigned seen = 0;
  for (size_t at = 0; at < hex.size(); at += 2) {
    const unsigned high = hex_values[static_cast<uint8_t>(hex[at])];
    const unsigned low = hex_values[static_cast<uint8_t>(hex[at + 1])];
    seen |= high | low;
    out[at / 2] = static_cast<char>(high << 4 | low);
  }
  return seen < 16;
}

std::optional<std::string> from_hex(std::string_view hex) {
  std::string bytes(hex.size() / 2, '\0');
  if (!decode_hex(hex, bytes.data())) return std::nullopt;
  return bytes;
}

void append_base64(std::string& out, std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += base64_block_bytes) {
    const std::string_view block = bytes.substr(at, base64_block_bytes);
    const size_t start = out.size();
    out.resize(start + (block.size() + 2) / 3 * 4);
    // Its closing NUL lands on the string's own.
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out.data() + start), bytes_of(block),
                    static_cast<int>(block.size()));
  }
}

std::string to_base64(std::string_view bytes) {
  std::string out;
  append_base64(out, bytes);
  return out;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string unbroken;
  if (text.find('\n') != std::string_view::npos) {
    unbroken = text;
    std::erase_if(unbroken, [](char character) { return character == '\n' || character == '\r'; });
    text = unbroken;
  }
  // EVP_DecodeBlock takes padding anywhere, and decodes it as zeros.
  const size_t padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  if (text.size() % 4 != 0 || text.size() > INT_MAX || text.find('=') < text.size() - padding)
    return std::nullopt;
  if (text.empty()) return std::string();

  std::string bytes(text.size() / 4 * 3, '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), bytes_of(text),
                                   static_cast<int>(text.size()));
  if (size < 0 || static_cast<size_t>(size) != bytes.size()) return std::nullopt;
  bytes.resize(bytes.size() - padding);
  return bytes;
}

std::string to_base64url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::erase(text, '=');
  std::replace(text.begin(), text.end(), '+', '-');
  std::replace(text.begin(), text.end(), '/', '_');
  return text;
}

std::optional<std::string> from_base64url(std::string_view text) {
  std::string standard(text);
  std::replace(standard.begin(), standard.end(), '-', '+');
  std::replace(standard.begin(), standard.end(), '_', '/');
  standard.append((4 - standard.size() % 4) % 4, '=');
  return from_base64(standard);
}

}  // namespace coppice
