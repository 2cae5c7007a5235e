#include "support/text.hpp"

#include <algorithm>

#include "support/byte_scan.hpp"

namespace coppice {
namespace {

char lower(char character) {
  return character >= 'A' && character <= 'Z' ? static_cast<char>(character - 'A' + 'a') : character;
}

}  // namespace

size_t utf8_character_size(std::string_view text) {
  const auto within = [&](size_t index, unsigned low, unsigned high) {
    if (index >= text.size()) return false;
    const unsigned byte = static_cast<uint8_t>(text[index]);
    return byte >= low && byte <= high;
  };
  if (within(0, 0x00, 0x7F)) return 1;
  if (within(0, 0xC2, 0xDF)) return within(1, 0x80, 0xBF) ? 2 : 0;
  if (!within(0, 0xE0, 0xF4)) return 0;

  // The second byte's range is what rules out overlong forms, surrogates and code points past U+10FFFF.
  const auto first = static_cast<uint8_t>(text[0]);
  const unsigned low = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
  const unsigned high = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
  if (!within(1, low, high) || !within(2, 0x80, 0xBF)) return 0;
  if (first < 0xF0) return 3;
  return within(3, 0x80, 0xBF) ? 4 : 0;
}

bool is_utf8(std::string_view text) {
  for (size_t at = 0;;) {
    at = find_marked_byte(text, at, [](uint64_t word) { return word & high_bits; });
    if (at == text.size()) return true;
    const size_t size = utf8_character_size(text.substr(at));
    if (size == 0) return false;
    at += size;
  }
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::string to_lower(std::string_view text) {
  std::string lowered(text);
  for (char& character : lowered) character = lower(character);
  return lowered;
}

bool equals_ignoring_case(std::string_view left, std::string_view right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](char one, char other) { return lower(one) == lower(other); });
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

}  // namespace coppice
