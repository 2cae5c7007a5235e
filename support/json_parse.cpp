#if defined(__SSE2__)
#define RAPIDJSON_SSE2
#endif
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <unordered_map>
#include <vector>

#include "support/byte_scan.hpp"
#include "support/error.hpp"
#include "support/json.hpp"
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

/// Writes normal form from RapidJSON's events. Every value is followed by a comma, which the end of its
/// container takes back.
class Normalizer : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Normalizer> {
 public:
  /// The parser works in `buffer`, a copy of `source`, and unescapes strings where they stand.
  Normalizer(std::string_view source, const char* buffer) : source_(source), buffer_(buffer) {
    out_.reserve(source.size() + 1);
  }

  bool Null() { return scalar("null"); }
  bool Bool(bool value) { return scalar(value ? "true" : "false"); }
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    if (!overflows_double({text, size})) return scalar({text, size});
    problem_ = invalid_json("A number is too large for a double.");
    return false;
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) { return string({text, size}, ','); }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    key_hashes_.push_back(std::hash<std::string_view>()({text, size}));
    return string({text, size}, ':');
  }
  bool StartArray() { return open('['); }
  bool StartObject() { return open('{'); }
  bool EndArray(rapidjson::SizeType count) {
    close(']', count);
    out_ += ',';
    return true;
  }
  bool EndObject(rapidjson::SizeType count) {
    const size_t start = close('}', count);
    if (may_have_duplicates(count)) {
      out_.replace(start, std::string::npos,
                   without_duplicates(JsonView::trusted(std::string_view(out_).substr(start))));
    }
    key_hashes_.resize(key_hashes_.size() - count);
    out_ += ',';
    return true;
  }

  std::string finish() {
    out_.pop_back();
    return std::move(out_);
  }
  const std::optional<Error>& problem() const { return problem_; }

 private:
  bool scalar(std::string_view text) {
    out_ += text;
    out_ += ',';
    return true;
  }

  bool string(std::string_view text, char separator) {
    // A string with no escapes is in normal form as it was written.
    const std::string_view written =
        source_.substr(static_cast<size_t>(text.data() - buffer_) - 1, text.size() + 2);
    if (!needs_json_escapes(written.substr(1, text.size()))) {
      out_ += written;
    } else if (is_utf8(text)) {
      append_json_string(out_, text);
    } else {
      // RapidJSON 1.1 lets the second half of a surrogate pair through alone.
      problem_ = invalid_json("A string holds half of a surrogate pair.");
      return false;
    }
    out_ += separator;
    return true;
  }

  bool open(char bracket) {
    if (starts_.size() == max_json_depth) {
      problem_ = bad_request(concat("JSON must not be nested more than ", max_json_depth, " deep."));
      return false;
    }
    starts_.push_back(out_.size());
    out_ += bracket;
    return true;
  }

  size_t close(char bracket, size_t count) {
    if (count > 0) out_.pop_back();
    out_ += bracket;
    const size_t start = starts_.back();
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
  std::string out_;
  std::vector<size_t> starts_;
  std::vector<uint64_t> key_hashes_;
  std::optional<Error> problem_;
};

/// Returns what is wrong, or nothing after setting `normal_form`.
std::optional<Error> normalize(std::string_view text, std::string& normal_form) {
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
  Normalizer normalizer(text, buffer.data());
  const rapidjson::ParseResult result = rapidjson::Reader().Parse < rapidjson::kParseInsituFlag |
                                        rapidjson::kParseNumbersAsStringsFlag > (stream, normalizer);

  if (result.Code() == rapidjson::kParseErrorTermination) return normalizer.problem();
  if (result.IsError())
    return invalid_json(
        concat(rapidjson::GetParseError_En(result.Code()), " (at byte ", result.Offset(), ")"));
  if (stream.Tell() != text.size()) return invalid_json("A NUL follows the value.");
  normal_form = normalizer.finish();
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

}  // namespace coppice
