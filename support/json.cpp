#include "support/json.hpp"

#include <charconv>
#include <limits>

#include "support/byte_scan.hpp"
#include "support/encoding.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

/// The position after the string whose opening quote is at `at`.
size_t skip_string(std::string_view text, size_t at) {
  for (++at;; at += 2) {
    at = find_marked_byte(text, at,
                          [](uint64_t word) { return bytes_equal(word, '"') | bytes_equal(word, '\\'); });
    if (at == text.size()) return at;
    if (text[at] == '"') return at + 1;
  }
}

/// The size of the value that `text` starts with.
size_t value_size(std::string_view text) {
  if (text.starts_with('"')) return skip_string(text, 0);
  if (!text.starts_with('{') && !text.starts_with('[')) {
    return find_marked_byte(text, 0, [](uint64_t word) { return bytes_equal(word, ','); });
  }
  size_t depth = 0;
  for (size_t at = 0; at < text.size();) {
    const char character = text[at];
    if (character == '"') {
      at = skip_string(text, at);
      continue;
    }
    ++at;
    if (character == '{' || character == '[') {
      ++depth;
    } else if ((character == '}' || character == ']') && --depth == 0) {
      return at;
    }
  }
  return text.size();
}

/// Cuts off a value and the comma or colon after it.
JsonView take_value(std::string_view& rest) {
  const size_t size = value_size(rest);
  const JsonView value = JsonView::trusted(rest.substr(0, size));
  rest.remove_prefix(size == rest.size() ? size : size + 1);
  return value;
}

std::string_view inside(std::string_view text) {
  return text.size() < 2 ? "" : text.substr(1, text.size() - 2);
}

/// Normal form uses \u only for control characters.
void unescape(std::string_view escaped, std::string& out) {
  constexpr std::string_view letters = "bfnrt";
  constexpr std::string_view controls = "\b\f\n\r\t";
  for (size_t at = escaped.find('\\'); at < escaped.size() - 1 && !escaped.empty(); at = escaped.find('\\')) {
    out += escaped.substr(0, at);
    char character = escaped[at + 1];
    escaped.remove_prefix(at + 2);
    if (character == 'u' && escaped.size() >= 4) {
      decode_hex(escaped.substr(2, 2), &character);
      escaped.remove_prefix(4);
    } else if (const size_t letter = letters.find(character); letter != std::string_view::npos) {
      character = controls[letter];
    }
    out += character;
  }
  out += escaped;
}

}  // namespace

void take_json_item(std::string_view& rest, JsonView& element) { element = take_value(rest); }

void take_json_item(std::string_view& rest, JsonMember& member) {
  member.key = take_value(rest);
  member.value = take_value(rest);
}

JsonType JsonView::type() const {
  if (text_.empty()) return JsonType::missing;
  switch (text_.front()) {
    case 'n':
      return JsonType::null;
    case 't':
    case 'f':
      return JsonType::boolean;
    case '"':
      return JsonType::string;
    case '[':
      return JsonType::array;
    case '{':
      return JsonType::object;
    default:
      return JsonType::number;
  }
}

std::string JsonView::string() const {
  std::string characters;
  if (is_string()) unescape(inside(text_), characters);
  return characters;
}

std::string_view JsonView::string(std::string& scratch) const {
  if (!is_string()) return {};
  const std::string_view escaped = inside(text_);
  if (escaped.find('\\') == std::string_view::npos) return escaped;
  scratch.clear();
  unescape(escaped, scratch);
  return scratch;
}

std::optional<int64_t> JsonView::integer() const { return parse_integer<int64_t>(text_); }

double JsonView::number() const {
  if (!is_number()) return 0;
  double value = 0;
  if (std::from_chars(text_.data(), text_.data() + text_.size(), value).ec == std::errc{}) return value;
  const size_t exponent = text_.find_first_of("eE");
  const bool tiny = exponent == std::string_view::npos ? text_.starts_with("0.") || text_.starts_with("-0.")
                                                       : text_[exponent + 1] == '-';
  const double magnitude = tiny ? 0 : std::numeric_limits<double>::max();
  return text_.starts_with('-') ? -magnitude : magnitude;
}

JsonView JsonView::operator[](std::string_view key) const {
  std::string scratch;
  for (const JsonMember& member : members()) {
    // Escapes only lengthen a name, so most members are ruled out without unescaping.
    const std::string_view name = member.raw_name();
    if (name.size() == key.size() ? name == key && key.find('\\') == std::string_view::npos
                                  : name.size() > key.size() && member.key.string(scratch) == key) {
      return member.value;
    }
  }
  return {};
}

JsonItems<JsonMember> JsonView::members() const {
  return JsonItems<JsonMember>(is_object() ? inside(text_) : "");
}

JsonItems<JsonView> JsonView::elements() const {
  return JsonItems<JsonView>(is_array() ? inside(text_) : "");
}

size_t JsonView::size() const {
  size_t count = 0;
  for ([[maybe_unused]] const JsonMember& member : members()) ++count;
  for ([[maybe_unused]] const JsonView& element : elements()) ++count;
  return count;
}

Json Json::trusted(std::string normal_form) {
  Json json;
  json.text_ = std::move(normal_form);
  return json;
}

}  // namespace coppice
