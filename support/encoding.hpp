#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace coppice {

/// Lower case.
void append_hex(std::string& out, std::string_view bytes);
std::string to_hex(std::string_view bytes);
/// Either case. Writes hex.size() / 2 bytes, and returns false if `hex` is anything but pairs of digits.
bool decode_hex(std::string_view hex, char* out);
std::optional<std::string> from_hex(std::string_view hex);

void append_base64(std::string& out, std::string_view bytes);
std::string to_base64(std::string_view bytes);
/// Line breaks are skipped.
std::optional<std::string> from_base64(std::string_view text);

/// The URL-safe alphabet, without padding.
std::string to_base64url(std::string_view bytes);
std::optional<std::string> from_base64url(std::string_view text);

}  // namespace coppice
