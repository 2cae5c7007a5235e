#include "support/multipart.hpp"

#include <algorithm>
#include <cstring>

#include "support/error.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

// RFC 2046 allows 70 characters. Some clients pass that a little.
constexpr size_t max_boundary_size = 200;
// A part's headers are a type, a length and a file name.
constexpr size_t max_headers_size = 64 << 10;

constexpr std::string_view line_end = "\r\n";
constexpr size_t npos = std::string_view::npos;

bool is_control(char character) { return static_cast<unsigned char>(character) < 0x20 || character == 0x7F; }

/// Cuts a parameter's value, quoted or not, off `rest`.
std::string take_parameter_value(std::string_view& rest) {
  if (!rest.starts_with('"')) {
    const std::string_view value = rest.substr(0, rest.find(';'));
    rest.remove_prefix(value.size());
    return std::string(trim(value));
  }
  std::string value;
  size_t at = 1;
  for (; at < rest.size() && rest[at] != '"'; ++at) {
    if (rest[at] == '\\' && at + 1 < rest.size()) ++at;
    value += rest[at];
  }
  rest.remove_prefix(at);
  return value;
}

/// Where `delimiter` starts, or else where a start of it runs into the end of `bytes`, or else the end.
/// Its first byte is nowhere else in it, so a failed match never hides the start of another.
size_t find_delimiter(std::string_view bytes, std::string_view delimiter) {
  if (const void* found = memmem(bytes.data(), bytes.size(), delimiter.data(), delimiter.size())) {
    return static_cast<size_t>(static_cast<const char*>(found) - bytes.data());
  }
  const std::string_view tail = bytes.substr(bytes.size() - std::min(bytes.size(), delimiter.size()));
  const size_t start = tail.rfind(delimiter.front());
  if (start == npos || !delimiter.starts_with(tail.substr(start))) return bytes.size();
  return bytes.size() - tail.size() + start;
}

}  // namespace

bool has_media_type(std::string_view content_type, std::string_view type) {
  return equals_ignoring_case(trim(content_type.substr(0, content_type.find(';'))), type);
}

std::optional<std::string> header_parameter(std::string_view header_value, std::string_view name) {
  std::string_view rest = header_value;
  for (size_t semicolon = rest.find(';'); semicolon != npos; semicolon = rest.find(';')) {
    rest.remove_prefix(semicolon + 1);
    const size_t equals = rest.find_first_of("=;");
    if (equals == npos || rest[equals] == ';') continue;
    const bool wanted = equals_ignoring_case(trim(rest.substr(0, equals)), name);
    rest = trim(rest.substr(equals + 1));
    std::string value = take_parameter_value(rest);
    if (wanted) return value;
  }
  return std::nullopt;
}

std::string_view PartHeaders::operator[](std::string_view name) const {
  for (const std::string_view line : split(lines_, '\n')) {
    const size_t colon = line.find(':');
    if (colon != npos && equals_ignoring_case(trim(line.substr(0, colon)), name)) {
      return trim(line.substr(colon + 1));
    }
  }
  return {};
}

// The first boundary need not follow a line break, so one is supposed.
MultipartParser::MultipartParser(std::string_view content_type, Handler& handler)
    : handler_(&handler), held_(line_end) {
  const std::string boundary = header_parameter(content_type, "boundary").value_or("");
  if (boundary.empty() || boundary.size() > max_boundary_size ||
      std::any_of(boundary.begin(), boundary.end(), is_control)) {
    throw bad_request("The multipart Content-Type has no usable boundary.");
  }
  delimiter_ = concat(line_end, "--", boundary);
}

void MultipartParser::feed(std::string_view bytes) {
  while (!bytes.empty() && state_ != State::epilogue) {
    if (state_ == State::boundary_line) {
      read_boundary_line(bytes);
    } else if (state_ == State::headers) {
      read_headers(bytes);
    } else {
      read_to_delimiter(bytes);
    }
  }
}

void MultipartParser::finish() const {
  if (state_ != State::epilogue) throw bad_request("The multipart body ends before its closing boundary.");
}

void MultipartParser::read_to_delimiter(std::string_view& bytes) {
  if (held_.empty()) {
    const size_t start = find_delimiter(bytes, delimiter_);
    pass_on(bytes.substr(0, start));
    bytes.remove_prefix(start);
  }
  const std::string_view next = bytes.substr(0, delimiter_.size() - held_.size());
  if (delimiter_.compare(held_.size(), next.size(), next) != 0) {
    pass_on(held_);
    held_.clear();
    return;
  }
  held_ += next;
  bytes.remove_prefix(next.size());
  if (held_.size() < delimiter_.size()) return;

  held_.clear();
  if (state_ == State::body) handler_->end_part();
  state_ = State::boundary_line;
}

// After a boundary comes "--" if it is the last, and otherwise perhaps padding, then a line break.
void MultipartParser::read_boundary_line(std::string_view& bytes) {
  const char next = bytes.front();
  bytes.remove_prefix(1);
  if (held_.empty() && (next == ' ' || next == '\t')) return;
  held_ += next;
  if (held_.size() < 2) return;
  if (held_ != "--" && held_ != line_end) throw bad_request("A multipart boundary has text after it.");
  state_ = held_ == line_end ? State::headers : State::epilogue;
}

// `held_` starts with the boundary's line break, so a part with no headers ends them like any other.
void MultipartParser::read_headers(std::string_view& bytes) {
  const std::string_view line = bytes.substr(0, std::min(bytes.find('\n'), bytes.size() - 1) + 1);
  if (held_.size() + line.size() > max_headers_size) throw bad_request("A part's headers are too long.");
  held_ += line;
  bytes.remove_prefix(line.size());
  if (!held_.ends_with("\r\n\r\n")) return;

  handler_->begin_part(PartHeaders(held_));
  held_.clear();
  state_ = State::body;
}

void MultipartParser::pass_on(std::string_view bytes) {
  if (state_ == State::body && !bytes.empty()) handler_->part_data(bytes);
}

MultipartWriter::MultipartWriter(Payload& out) : out_(&out), boundary_(random_uuid()) {}

std::string MultipartWriter::content_type(std::string_view subtype) const {
  return concat("multipart/", subtype, "; boundary=\"", boundary_, '"');
}

void MultipartWriter::begin_part(std::initializer_list<Header> headers) {
  write_delimiter();
  std::string& text = out_->text();
  text += line_end;
  for (const auto& [name, value] : headers) {
    text.append(name).append(": ");
    for (const char character : value) text += is_control(character) ? ' ' : character;
    text += line_end;
  }
  text += line_end;
}

void MultipartWriter::finish() {
  write_delimiter();
  out_->text() += "--";
}

void MultipartWriter::write_delimiter() {
  if (std::exchange(started_, true)) out_->text() += line_end;
  out_->text().append("--").append(boundary_);
}

}  // namespace coppice
