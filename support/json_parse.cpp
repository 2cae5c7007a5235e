#if defined(__SSE2__)
#define RAPIDJSON_SSE2
#endif
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <limits>
#include <unordered_map>
#include <vector>

#include "support/byte_scan.hpp"
#include "support/error.hpp"
#include "support/json.hpp"
#include "support/json_list.hpp"
#include "support/json_writer.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

/// Up to this many keys, comparing every pair of hashes is quicker than sorting them.
constexpr size_t max_keys_compared_in_pairs = 48;

Error invalid_json(const std::string& detail) { return {"bad_request", "invalid UTF-8 JSON", detail}; }

/// RapidJSON refuses 1e400, but not 2e308.
bool overflows_double(std::string_view number) {
  const bool may_overflow =
      number.size() > std::numeric_limits<double>::max_exponent10 ||
      std::any_of(number.begin(), number.end(), [](char digit) { return digit >= 'E'; });
  if (!may_overflow) return false;
  double value = 0;
  const bool in_range =
      std::from_chars(number.data(), number.data() + number.size(), value).ec == std::errc{};
  return !in_range && JsonView::trusted(number).number() != 0;
}

/// Rewrites `object` with only the last member of each name.
std::string without_duplicates(JsonView object) {
  std::unordered_map<std::string_view, const char*> last;
  for (const JsonMember& member : object.members()) last[member.key.text()] = member.key.text().data();
  std::string out;
  JsonWriter writer(out);
  writer.begin_object();
  for (const JsonMember& member : object.members()) {
    if (last[member.key.text()] == member.key.text().data()) writer.field(member);
  }
  writer.end_object();
  return out;
}

/// Writes normal form from RapidJSON's events. No token's normal form is longer than the token, so it goes
/// over the text that the parser has passed, and text that was in normal form already is not even moved.
class Normalizer : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Normalizer> {
 public:
  /// The parser works in `buffer`, a copy of `source`, and unescapes strings where they stand.
  Normalizer(std::string_view source, char* buffer, const JsonList* list)
      : source_(source), buffer_(buffer), out_(buffer), list_(list) {}

  bool Null() { return scalar("null"); }
  bool Bool(bool value) { return scalar(value ? "true" : "false"); }
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    if (!overflows_double({text, size})) return scalar({text, size});
    return refuse(invalid_json("A number is too large for a double."));
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    const char* const start = begin_token();
    return string({text, size}) && end_value(start);
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view name(text, size);
    key_hashes_.push_back(std::hash<std::string_view>()(name));
    if (list_ != nullptr && starts_.size() == 1) {
      is_at_list_ = name == list_->name;
      if (is_at_list_) list_->restart();
    }
    begin_token();
    separator_ = ':';
    return string(name);
  }
  bool StartArray() { return open('['); }
  bool StartObject() { return open('{'); }
  bool EndArray(rapidjson::SizeType /*count*/) {
    if (is_in_list()) out_ = starts_.back() + 1;
    return end_value(close(']'));
  }
  bool EndObject(rapidjson::SizeType count) {
    char* const start = close('}');
    if (may_have_duplicates(count)) {
      const std::string object = without_duplicates(written_since(start));
      out_ = start;
      write(object);
    }
    key_hashes_.resize(key_hashes_.size() - count);
    return end_value(start);
  }

  size_t size() const { return static_cast<size_t>(out_ - buffer_); }
  const std::optional<Error>& problem() const { return problem_; }

 private:
  bool refuse(Error problem) {
    problem_ = std::move(problem);
    return false;
  }

  void write(std::string_view text) {
    if (text.data() != out_) std::memmove(out_, text.data(), text.size());
    out_ += text.size();
  }

  JsonView written_since(const char* start) const {
    return JsonView::trusted({start, static_cast<size_t>(out_ - start)});
  }

  /// A comma or colon waits for the token after it, by when the parser has passed it.
  char* begin_token() {
    if (separator_ != '\0') *out_++ = separator_;
    return out_;
  }

  bool end_value(const char* start) {
    separator_ = ',';
    if (is_in_list()) list_->take(written_since(start));
    return true;
  }

  bool is_in_list() const { return is_at_list_ && starts_.size() == 2 && *starts_.back() == '['; }

  bool scalar(std::string_view text) {
    const char* const start = begin_token();
    write(text);
    return end_value(start);
  }

  /// Every escape is longer than its character, so after one the text ends before the closing quote.
  bool had_escapes(std::string_view text) const {
    const size_t end = static_cast<size_t>(text.data() - buffer_) + text.size();
    return source_[end] != '"' || source_[end - 1] == '\\';
  }

  bool string(std::string_view text) {
    if (had_escapes(text)) {
      // RapidJSON 1.1 lets the second half of a surrogate pair through alone.
      if (!is_utf8(text)) return refuse(invalid_json("A string holds half of a surrogate pair."));
      if (needs_json_escapes(text)) {
        escaped_.clear();
        append_json_string(escaped_, text);
        write(escaped_);
        return true;
      }
    }
    *out_++ = '"';
    write(text);
    *out_++ = '"';
    return true;
  }

  bool open(char bracket) {
    if (starts_.size() == max_json_depth)
      return refuse(bad_request(concat("JSON must not be nested more than ", max_json_depth, " deep.")));
    starts_.push_back(begin_token());
    *out_++ = bracket;
    separator_ = '\0';
    return true;
  }

  char* close(char bracket) {
    *out_++ = bracket;
    char* const start = starts_.back();
    starts_.pop_back();
    return start;
  }

  bool may_have_duplicates(size_t count) {
    uint64_t* const hashes = key_hashes_.data() + (key_hashes_.size() - count);
    if (count > max_keys_compared_in_pairs) {
      std::sort(hashes, hashes + count);
      return std::adjacent_find(hashes, hashes + count) != hashes + count;
    }
    bool found = false;
    for (size_t one = 1; one < count; ++one) {
      for (size_t other = 0; other < one; ++other) found |= hashes[one] == hashes[other];
    }
    return found;
  }

  std::string_view source_;
  const char* buffer_;
  char* out_;
  const JsonList* list_;
  /// Whether the outermost object's present member has the list's name.
  bool is_at_list_ = false;
  char separator_ = '\0';
  std::string escaped_;
  std::vector<char*> starts_;
  std::vector<uint64_t> key_hashes_;
  std::optional<Error> problem_;
};

/// Returns what is wrong, or nothing after setting `normal_form`.
std::optional<Error> normalize(std::string_view text, std::string& normal_form,
                               const JsonList* list = nullptr) {
  if (text.size() >= std::numeric_limits<rapidjson::SizeType>::max())
    return bad_request("JSON must be under 4 GiB.");
  if (!is_utf8(text)) return invalid_json("The text is not UTF-8.");
  // RapidJSON 1.1's vector scan lets 0x1A to 0x1F through in strings. None from 0x18 is valid anywhere.
  if (find_marked_byte(text, 0, [](uint64_t word) { return bytes_equal(word & every_byte * 0xF8, 0x18); }) <
      text.size()) {
    return invalid_json("A control character is not escaped.");
  }

  // RapidJSON stops at a NUL, and reads whole aligned blocks of 16 bytes.
  std::string buffer;
  buffer.reserve(text.size() + 16);
  buffer.append(text).append(16, '\0');
  rapidjson::InsituStringStream stream(buffer.data());
  Normalizer normalizer(text, buffer.data(), list);
  const rapidjson::ParseResult result = rapidjson::Reader().Parse < rapidjson::kParseInsituFlag |
                                        rapidjson::kParseNumbersAsStringsFlag > (stream, normalizer);

  if (result.Code() == rapidjson::kParseErrorTermination) return normalizer.problem();
  if (result.IsError())
    return invalid_json(
        concat(rapidjson::GetParseError_En(result.Code()), " (at byte ", result.Offset(), ")"));
  if (stream.Tell() != text.size()) return invalid_json("A NUL follows the value.");
  buffer.resize(normalizer.size());
  normal_form = std::move(buffer);
  return std::nullopt;
}

}  // namespace

Json Json::parse(std::string_view text) {
  Json json;
  if (auto problem = normalize(text, json.text_)) throw std::move(*problem);
  return json;
}

std::optional<Json> Json::try_parse(std::string_view text) {
  Json json;
  if (normalize(text, json.text_)) return std::nullopt;
  return json;
}

Json parse_json_list(std::string_view text, const JsonList& list) {
  std::string rest;
  if (auto problem = normalize(text, rest, &list)) throw std::move(*problem);
  return Json::trusted(std::move(rest));
}

}  // namespace coppice
