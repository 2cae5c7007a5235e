#include "views/collation.hpp"

#include <unicode/ucol.h>
#include <unicode/ustring.h>

#include <unicode/unorm2.h>
#include <unicode/utf8.h>
#include <algorithm>
#include <array>
#include <memory>

#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

/// The first byte of a sort key, for each kind of value. Numbers take three: negative, zero and positive.
struct Tags {
  char null, no, yes, negative, string, array, object;
};
constexpr Tags unicode_tags{
    .null = 1, .no = 2, .yes = 3, .negative = 4, .string = 7, .array = 8, .object = 9};
constexpr Tags raw_tags{.null = 5, .no = 4, .yes = 6, .negative = 1, .string = 9, .array = 8, .object = 7};

const Tags& tags_of(Collation collation) { return collation == Collation::raw ? raw_tags : unicode_tags; }

void check_icu(UErrorCode status) {
  if (U_FAILURE(status)) throw Error("collation_error", concat("ICU failed: ", u_errorName(status)));
}

/// Threads may share a collator as long as none changes it.
const UCollator* root_collator() {
  static const auto collator = [] {
    UErrorCode status = U_ZERO_ERROR;
    std::unique_ptr<UCollator, void (*)(UCollator*)> opened(ucol_open("", &status), ucol_close);
    ucol_setAttribute(opened.get(), UCOL_NORMALIZATION_MODE, UCOL_ON, &status);
    check_icu(status);
    return opened;
  }();
  return collator.get();
}

/// ICU puts a run of combining marks in order in time that grows with its square. So, as in the Stream-Safe
/// Text Format of UAX #15, a run far longer than any language has is broken by a joiner that collation
/// ignores.
constexpr size_t max_combining_run = 128;
constexpr std::string_view grapheme_joiner = "\u034F";

/// A string's characters, with such runs broken.
std::string_view collatable_text(JsonView string, std::string& scratch) {
  const std::string_view text = string.string(scratch);
  if (text.size() <= 2 * max_combining_run) return text;
  UErrorCode status = U_ZERO_ERROR;
  const UNormalizer2* const decomposition = unorm2_getNFDInstance(&status);
  check_icu(status);
  std::string broken;
  size_t copied = 0;
  size_t run = 0;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    UChar32 character = 0;
    U8_NEXT_OR_FFFD(reinterpret_cast<const uint8_t*>(text.data()), at, text.size(), character);
    run = character < 0x300 || unorm2_hasBoundaryBefore(decomposition, character) ? 0 : run + 1;
    if (run <= max_combining_run) continue;
    broken.append(text.substr(copied, start - copied)).append(grapheme_joiner);
    copied = start;
    run = 1;
  }
  if (broken.empty()) return text;
  return scratch = std::move(broken.append(text.substr(copied)));
}

/// ICU's sort keys end with their only zero byte.
void append_unicode_key(std::string& out, std::string_view text) {
  std::array<UChar, 128> short_text;
  std::u16string long_text(text.size() > short_text.size() ? text.size() : 0, u'\0');
  UChar* const units = long_text.empty() ? short_text.data() : long_text.data();
  const auto size = static_cast<int32_t>(text.size());
  int32_t length = 0;
  UErrorCode status = U_ZERO_ERROR;
  u_strFromUTF8WithSub(units, size, &length, text.data(), size, 0xFFFD, nullptr, &status);
  check_icu(status);

  const size_t start = out.size();
  for (int32_t room = 2 * length + 16;;) {
    out.resize(start + room);
    const int32_t needed =
        ucol_getSortKey(root_collator(), units, length, reinterpret_cast<uint8_t*>(&out[start]), room);
    if (needed == 0) check_icu(U_INTERNAL_PROGRAM_ERROR);
    out.resize(start + needed);
    if (needed <= room) return;
    room = needed;
  }
}

/// The number 0.DIGITS times ten to the `exponent`: the exponent in two bytes, the digits in pairs, and a
/// zero. Every byte of a negative one is inverted, which reverses the order.
void append_decimal_key(std::string& out, char negative_tag, std::string_view digits, int exponent) {
  const bool negative = digits.starts_with('-');
  if (negative) digits.remove_prefix(1);
  while (digits.ends_with('0')) digits.remove_suffix(1);
  if (digits.empty()) {
    out += static_cast<char>(negative_tag + 1);
    return;
  }
  out += static_cast<char>(negative ? negative_tag : negative_tag + 2);
  const auto put = [&](int byte) { out += static_cast<char>(negative ? ~byte : byte); };
  put((exponent + 0x8000) >> 8);
  put(exponent);
  for (size_t at = 0; at < digits.size(); at += 2) {
    put(1 + 10 * (digits[at] - '0') + (at + 1 < digits.size() ? digits[at + 1] - '0' : 0));
  }
  put(0);
}

/// As in CouchDB, an integer is exact however long, and any other number is the nearest double.
void append_number_key(std::string& out, char negative_tag, JsonView number) {
  const std::string_view text = number.text();
  if (std::all_of(text.begin() + 1, text.end(), [](char next) { return next >= '0' && next <= '9'; })) {
    append_decimal_key(out, negative_tag, text, static_cast<int>(text.size()) - (text[0] == '-' ? 1 : 0));
    return;
  }
  char buffer[32];
  char* const end =
      std::to_chars(buffer, buffer + sizeof buffer, number.number(), std::chars_format::scientific).ptr;
  char* const mark = std::find(buffer, end, 'e');
  const int exponent = parse_integer<int>({mark + (mark[1] == '+' ? 2 : 1), end}).value_or(0);
  append_decimal_key(out, negative_tag, {buffer, std::remove(buffer, mark, '.')}, exponent + 1);
}

void append_string_key(std::string& out, JsonView string, Collation collation) {
  std::string scratch;
  if (collation == Collation::raw) {
    append_terminated(out, string.string(scratch));
  } else {
    append_unicode_key(out, collatable_text(string, scratch));
  }
}

std::weak_ordering collate_unicode(JsonView left, JsonView right) {
  std::string left_scratch;
  std::string right_scratch;
  const std::string_view left_text = collatable_text(left, left_scratch);
  const std::string_view right_text = collatable_text(right, right_scratch);
  UErrorCode status = U_ZERO_ERROR;
  const int order =
      ucol_strcollUTF8(root_collator(), left_text.data(), static_cast<int32_t>(left_text.size()),
                       right_text.data(), static_cast<int32_t>(right_text.size()), &status);
  check_icu(status);
  return order <=> 0;
}

}  // namespace

std::weak_ordering collate(JsonView left, JsonView right, Collation collation) {
  if (left.text() == right.text()) return std::weak_ordering::equivalent;
  if (collation == Collation::unicode) {
    const JsonType left_type = std::max(left.type(), JsonType::null);
    const JsonType right_type = std::max(right.type(), JsonType::null);
    // JsonType lists the types in this collation's order.
    if (left_type != right_type) return left_type <=> right_type;
    if (left_type == JsonType::string) return collate_unicode(left, right);
  }
  if (const auto left_integer = left.integer()) {
    if (const auto right_integer = right.integer()) return *left_integer <=> *right_integer;
  }
  return sort_key(left, collation) <=> sort_key(right, collation);
}

void append_sort_key(std::string& out, JsonView value, Collation collation) {
  const Tags& tags = tags_of(collation);
  switch (value.type()) {
    case JsonType::missing:
    case JsonType::null:
      out += tags.null;
      break;
    case JsonType::boolean:
      out += value.is_true() ? tags.yes : tags.no;
      break;
    case JsonType::number:
      append_number_key(out, tags.negative, value);
      break;
    case JsonType::string:
      out += tags.string;
      append_string_key(out, value, collation);
      break;
    case JsonType::array:
      out += tags.array;
      for (const JsonView element : value.elements()) append_sort_key(out, element, collation);
      out += '\0';
      break;
    case JsonType::object:
      out += tags.object;
      for (const JsonMember& member : value.members()) {
        append_sort_key(out, member.key, collation);
        append_sort_key(out, member.value, collation);
      }
      out += '\0';
      break;
  }
}

std::string sort_key(JsonView value, Collation collation) {
  std::string key;
  append_sort_key(key, value, collation);
  return key;
}

std::string_view array_sort_prefix(Collation collation) { return {&tags_of(collation).array, 1}; }

void append_terminated(std::string& out, std::string_view text) {
  size_t copied = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (static_cast<uint8_t>(text[at]) > 1) continue;
    out += text.substr(copied, at - copied);
    out += '\1';
    out += static_cast<char>(text[at] + 1);
    copied = at + 1;
  }
  out += text.substr(copied);
  out += '\0';
}

std::string_view read_terminated(std::string_view bytes, std::string& scratch) {
  const std::string_view escaped = bytes.substr(0, bytes.find('\0'));
  if (escaped.find('\1') == std::string_view::npos) return escaped;
  scratch.clear();
  for (size_t at = 0; at < escaped.size(); ++at) {
    const bool is_escape = escaped[at] == '\1' && at + 1 < escaped.size();
    scratch += is_escape ? static_cast<char>(escaped[++at] - 1) : escaped[at];
  }
  return scratch;
}

const std::string& collator_version() {
  static const std::string version = [] {
    UVersionInfo numbers;
    ucol_getVersion(root_collator(), numbers);
    char text[U_MAX_VERSION_STRING_LENGTH];
    u_versionToString(numbers, text);
    return std::string(text);
  }();
  return version;
}

}  // namespace coppice
