#include "support/json_writer.hpp"

#include <charconv>
#include <cmath>

#include "support/byte_scan.hpp"

namespace coppice {
namespace {

uint64_t bytes_to_escape(uint64_t word) {
  return bytes_below(word, 0x20) | bytes_equal(word, '"') | bytes_equal(word, '\\');
}

void append_escape(std::string& out, char character) {
  constexpr std::string_view escaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  constexpr std::string_view digits = "0123456789ABCDEF";
  out += '\\';
  if (const size_t index = escaped.find(character); index != std::string_view::npos) {
    out += letters[index];
    return;
  }
  const auto code = static_cast<uint8_t>(character);
  out += "u00";
  out += digits[code >> 4];
  out += digits[code & 0xF];
}

}  // namespace

bool needs_json_escapes(std::string_view text) {
  return find_marked_byte(text, 0, bytes_to_escape) != text.size();
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  size_t copied = 0;
  for (size_t at = 0;;) {
    at = find_marked_byte(text, at, [](uint64_t word) { return bytes_to_escape(word) | (word & high_bits); });
    if (at == text.size()) break;
    const size_t size = utf8_character_size(text.substr(at));
    if (size > 1) {
      at += size;
      continue;
    }
    out += text.substr(copied, at - copied);
    if (size == 0) {
      out += "\uFFFD";
    } else {
      append_escape(out, text[at]);
    }
    copied = ++at;
  }
  out += text.substr(copied);
  out += '"';
}

JsonWriter& JsonWriter::key(std::string_view name) {
  append_json_string(next_value(), name);
  *out_ += ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  append_json_string(next_value(), text);
  return *this;
}

JsonWriter& JsonWriter::value(std::nullptr_t) {
  next_value() += "null";
  return *this;
}

JsonWriter& JsonWriter::value(bool flag) {
  next_value() += flag ? "true" : "false";
  return *this;
}

JsonWriter& JsonWriter::value(double number) {
  if (!std::isfinite(number)) return value(nullptr);
  // The same choice of notation as JavaScript's, so that 100000 is not written 1e+05.
  const double magnitude = std::fabs(number);
  const bool plain = magnitude == 0 || (magnitude >= 1e-6 && magnitude < 1e21);
  char text[40];
  const char* const end = std::to_chars(text, text + sizeof text, number,
                                        plain ? std::chars_format::fixed : std::chars_format::scientific)
                              .ptr;
  next_value().append(text, static_cast<size_t>(end - text));
  return *this;
}

JsonWriter& JsonWriter::value(JsonView json) {
  next_value() += json.exists() ? json.text() : "null";
  return *this;
}

JsonWriter& JsonWriter::field(const JsonMember& member) {
  next_value().append(member.key.text()).append(1, ':').append(member.value.text());
  return *this;
}

JsonWriter& JsonWriter::open(char bracket) {
  next_value() += bracket;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  *out_ += bracket;
  needs_comma_ = true;
  return *this;
}

Json json_object(std::initializer_list<JsonField> fields) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (const JsonField& field : fields) writer.field(field.name, field.value);
  writer.end_object();
  return Json::trusted(std::move(text));
}

}  // namespace coppice
