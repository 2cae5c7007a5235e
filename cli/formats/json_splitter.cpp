#include "cli/formats/json_splitter.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "support/byte_scan.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

constexpr std::string_view spaces = " \t\r\n";
constexpr std::array<std::string_view, 9> envelope_members = {"total_rows",      "offset",   "update_seq",
                                                              "new_edits",       "bookmark", "warning",
                                                              "execution_stats", "last_seq", "pending"};

bool holds_records(std::string_view member) {
  return member == "docs" || member == "rows" || member == "results";
}

std::string_view without_spaces(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(spaces)));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

/// Whether `head` starts with records in an envelope, and not with a document that has such a field.
bool starts_with_envelope(std::string_view head) {
  bool has_records = false;
  bool has_others = false;
  JsonSplitter splitter(JsonLayout::envelope, [&](const JsonSplitter::Piece& piece) {
    const bool is_document =
        piece.is_record && piece.text.starts_with('{') &&
        (piece.member == "docs" || piece.text.find(R"("id")") != std::string_view::npos ||
         piece.text.find(R"("doc")") != std::string_view::npos);
    has_records = has_records || is_document;
    has_others = has_others || (piece.is_record ? !has_records : !is_envelope_member(piece.member));
  });
  splitter.feed(head);
  if (has_others) return false;
  if (has_records) return true;
  // The records are none, or the first is longer than the head.
  std::string start;
  for (const char character : head.substr(0, 1000)) {
    if (spaces.find(character) == std::string_view::npos) start += character;
  }
  return start.find(R"("docs":[)") != std::string::npos || start.find(R"("rows":[)") != std::string::npos ||
         start.starts_with(R"({"results":[)");
}

}  // namespace

bool is_envelope_member(std::string_view name) {
  return std::find(envelope_members.begin(), envelope_members.end(), name) != envelope_members.end();
}

JsonLayout layout_of(std::string_view head) {
  head = without_spaces(head);
  if (head.starts_with('[')) return JsonLayout::values;
  if (head.starts_with('{') && starts_with_envelope(head)) return JsonLayout::envelope;

  // Lines, unless some sound record shares a line or takes several before any has one to itself.
  std::optional<JsonLayout> layout;
  JsonSplitter splitter(JsonLayout::values, [&](const JsonSplitter::Piece& piece) {
    if (layout || !piece.text.starts_with('{') || !Json::try_parse(piece.text)) return;
    const size_t end = static_cast<size_t>(piece.text.data() - head.data()) + piece.text.size();
    const std::string_view after = head.substr(end, head.find('\n', end) - end);
    const bool is_alone = piece.text.find('\n') == std::string_view::npos && without_spaces(after).empty();
    layout = is_alone ? JsonLayout::lines : JsonLayout::values;
  });
  splitter.feed(head);
  const bool is_indented = without_spaces(head.substr(0, head.find('\n'))) == "{";
  return layout.value_or(is_indented ? JsonLayout::values : JsonLayout::lines);
}

void JsonSplitter::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    if (layout_ == JsonLayout::lines) {
      bytes.remove_prefix(take_line(bytes));
    } else if (in_value_ || starts_value(bytes.front())) {
      bytes.remove_prefix(take_value(bytes));
    } else {
      take_punctuation(bytes.front());
      bytes.remove_prefix(1);
    }
  }
}

bool JsonSplitter::finish() {
  if (layout_ == JsonLayout::lines) take_line("\n");
  if (in_value_ && depth_ == 0 && !in_string_) take_value("\n");
  if (!in_value_) piece_line_ = line_;
  return !in_value_ && !in_array_ && !in_envelope_;
}

size_t JsonSplitter::take_line(std::string_view bytes) {
  const size_t end = bytes.find('\n');
  if (end == std::string_view::npos) {
    keep(bytes);
    return bytes.size();
  }
  piece_line_ = line_++;
  end_piece(bytes.substr(0, end));
  return end + 1;
}

// Commas and colons are passed over wherever they are, since one too many or too few changes no record.
bool JsonSplitter::starts_value(char character) const {
  switch (character) {
    case ' ':
    case '\t':
    case '\r':
    case '\n':
    case ',':
    case ':':
      return false;
    case '[':
      return in_array_ || (in_envelope_ && !holds_records(member_.value_or("")));
    case ']':
      return !in_array_;
    case '{':
      return in_array_ || in_envelope_ || layout_ != JsonLayout::envelope;
    case '}':
      return in_array_ || !in_envelope_;
    default:
      return true;
  }
}

void JsonSplitter::take_punctuation(char character) {
  if (character == '\n') ++line_;
  if (character == '[' || character == ']') in_array_ = character == '[';
  if (character == '{' || character == '}') in_envelope_ = character == '{';
  if (character == ']' || character == '}') member_.reset();
}

size_t JsonSplitter::take_value(std::string_view bytes) {
  const bool is_new = !std::exchange(in_value_, true);
  if (is_new) piece_line_ = line_;
  size_t at = 0;
  while (in_value_ && at < bytes.size()) {
    if (in_string_) {
      at = take_string(bytes, at);
      in_value_ = in_string_ || depth_ > 0;
      continue;
    }
    const char character = bytes[at];
    const bool ends_scalar = depth_ == 0 && (at > 0 || !is_new) &&
                             std::string_view(",]}\n").find(character) != std::string_view::npos;
    if (ends_scalar) {
      in_value_ = false;
      break;
    }
    ++at;
    if (character == '"') in_string_ = true;
    if (character == '\n') ++line_;
    if (character == '{' || character == '[') ++depth_;
    if (character == '}' || character == ']') in_value_ = depth_ > 0 && --depth_ > 0;
  }
  in_value_ ? keep(bytes) : end_piece(bytes.substr(0, at));
  return at;
}

size_t JsonSplitter::take_string(std::string_view bytes, size_t at) {
  if (std::exchange(is_escaped_, false) && bytes[at] != '\n') return at + 1;
  at = find_marked_byte(bytes, at, [](uint64_t word) {
    return bytes_equal(word, '"') | bytes_equal(word, '\\') | bytes_equal(word, '\n');
  });
  if (at == bytes.size()) return at;
  // No string has a raw line end, so a lost quote does not turn the rest of the file inside out.
  if (bytes[at] == '\n') ++line_;
  is_escaped_ = in_string_ = bytes[at] == '\\';
  return at + 1;
}

void JsonSplitter::keep(std::string_view part) {
  is_too_long_ = is_too_long_ || held_.size() + part.size() > max_record_bytes;
  is_too_long_ ? held_.clear() : static_cast<void>(held_.append(part));
}

void JsonSplitter::end_piece(std::string_view last_part) {
  const bool is_whole = held_.empty() && !is_too_long_;
  if (!is_whole) keep(last_part);
  const std::string_view text = without_spaces(is_whole ? last_part : held_);
  const bool is_member = in_envelope_ && !in_array_;
  if (is_member && !member_) {
    member_ = text.size() < 2 ? text : text.substr(1, text.size() - 2);
  } else if (!text.empty() || is_too_long_) {
    visit_({text, piece_line_, member_ ? std::string_view(*member_) : "", !is_member});
    if (is_member) member_.reset();
  }
  held_.clear();
  is_too_long_ = false;
}

}  // namespace coppice::cli
