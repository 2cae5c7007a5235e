#include "support/percent.hpp"

#include "support/encoding.hpp"

namespace coppice {
namespace {

bool is_plain(char character) {
  return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
         (character >= '0' && character <= '9') || character == '-' || character == '_' || character == '.' ||
         character == ':';
}

}  // namespace

std::string percent_encode(std::string_view text) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string out;
  out.reserve(text.size());
  for (const char character : text) {
    if (is_plain(character)) {
      out += character;
    } else {
      const auto byte = static_cast<unsigned char>(character);
      out += {'%', digits[byte >> 4], digits[byte & 0xF]};
    }
  }
  return out;
}

std::string percent_decode(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  for (size_t at = 0; at < text.size(); ++at) {
    char byte = 0;
    if (text[at] == '%' && at + 2 < text.size() && decode_hex(text.substr(at + 1, 2), &byte)) {
      out += byte;
      at += 2;
    } else {
      out += text[at];
    }
  }
  return out;
}

}  // namespace coppice
