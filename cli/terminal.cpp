#include "cli/terminal.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <mutex>

#include "support/error.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

std::mutex error_stream_mutex;
bool progress_is_drawn = false;
std::atomic<bool> printed = false;

/// Returns 0, or an errno value.
int write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (errno == EAGAIN) {
      // Another program that shares the pipe has made it non-blocking.
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

/// The caller holds the mutex.
void replace_progress(std::string_view line) {
  if (progress_is_drawn || !line.empty()) write_all(STDERR_FILENO, concat('\r', line, "\x1B[K"));
  progress_is_drawn = !line.empty();
}

void draw_progress(std::string_view line) {
  const std::lock_guard lock(error_stream_mutex);
  replace_progress(line);
}

char32_t code_point(std::string_view character) {
  const auto first = static_cast<uint8_t>(character[0]);
  char32_t point = character.size() == 1 ? first : first & (0x7FU >> character.size());
  for (const char byte : character.substr(1)) point = point << 6 | (static_cast<uint8_t>(byte) & 0x3FU);
  return point;
}

/// Controls, and the separators and marks that break or reorder a line.
bool is_harmful(char32_t point) {
  return point < 0x20 || (point >= 0x7F && point <= 0x9F) || (point >= 0x2028 && point <= 0x202E) ||
         (point >= 0x2066 && point <= 0x2069);
}

void append_indented(std::string& out, JsonView value, size_t depth) {
  if ((!value.is_object() && !value.is_array()) || value.text().size() == 2) {
    out += printable(value.text());
    return;
  }
  out += value.text().front();
  const auto append_item = [&](std::string_view label, JsonView item) {
    out.append(1, '\n').append(2 * depth + 2, ' ').append(label);
    append_indented(out, item, depth + 1);
    out += ',';
  };
  for (const JsonMember& member : value.members())
    append_item(printable(member.key.text()) + ": ", member.value);
  for (const JsonView element : value.elements()) append_item("", element);
  out.back() = '\n';
  out.append(2 * depth, ' ').append(1, value.text().back());
}

std::string duration_text(double seconds) {
  const auto whole = static_cast<uint64_t>(std::min(seconds, 1e9)) + 1;
  if (whole < 60) return concat(whole, " s");
  if (whole < 3600) return concat(whole / 60, " min ", whole % 60, " s");
  return concat(whole / 3600, " h ", whole / 60 % 60, " min");
}

std::string percent_text(std::optional<double> fraction) {
  return fraction ? concat(", ", static_cast<int>(*fraction * 100), '%') : "";
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  shown.reserve(text.size());
  while (!text.empty()) {
    const size_t size = utf8_character_size(text);
    const char32_t point = size == 0 ? 0 : code_point(text.substr(0, size));
    if (size == 0) {
      shown += "\uFFFD";
    } else if (point == '\n' || point == '\t' || point == '\r') {
      shown += point == '\n' ? "\\n" : point == '\t' ? "\\t" : "\\r";
    } else if (is_harmful(point)) {
      char escape[16];
      std::snprintf(escape, sizeof escape, "\\u%04x", static_cast<unsigned>(point));
      shown += escape;
    } else {
      shown += text.substr(0, size);
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return shown;
}

bool output_is_terminal() {
  static const bool is_terminal = ::isatty(STDOUT_FILENO) != 0;
  return is_terminal;
}

void print(std::string_view text) {
  if (text.empty()) return;
  if (output_is_terminal()) draw_progress("");
  printed = true;
  const int code = write_all(STDOUT_FILENO, text);
  if (code == EPIPE || code == ECONNRESET) throw Error("output_closed", "Standard output was closed.");
  if (code != 0) throw_io_error("write to standard output", code);
}

void print_line(std::string_view text) { print(printable(text) + '\n'); }

void print_json(JsonView json) { print_line(json.text()); }

void print_for_reading(JsonView json) {
  output_is_terminal() ? print(indented(json) + '\n') : print_json(json);
}

bool has_printed() { return printed; }

std::string without_passwords(std::string_view message) {
  std::string shown;
  for (const std::string_view word : split(message, ' ')) {
    const size_t scheme = word.find("://");
    const size_t colon = word.find(':', scheme == std::string_view::npos ? word.size() : scheme + 3);
    const size_t at = word.rfind('@');
    const bool has_password = at != std::string_view::npos && colon < at;
    shown += has_password ? concat(word.substr(0, colon), ":***", word.substr(at), ' ') : concat(word, ' ');
  }
  shown.pop_back();
  return shown;
}

void complain(std::string_view message) {
  const std::lock_guard lock(error_stream_mutex);
  replace_progress("");
  write_all(STDERR_FILENO, concat("coppice: ", printable(without_passwords(message)), '\n'));
}

std::string indented(JsonView json) {
  std::string text;
  append_indented(text, json, 0);
  return text;
}

std::string grouped(uint64_t count) {
  std::string digits = concat(count);
  for (size_t place = digits.size(); place > 3;) digits.insert(place -= 3, 1, ',');
  return digits;
}

std::string counted(uint64_t count, std::string_view noun) {
  return concat(grouped(count), ' ', noun, count == 1 ? "" : "s");
}

std::string size_text(uint64_t bytes) {
  if (bytes < 1000) return counted(bytes, "byte");
  uint64_t tenths = bytes / 100;
  size_t unit = 0;
  for (; tenths >= 10'000; tenths /= 1000) ++unit;
  return concat(tenths / 10, '.', tenths % 10, ' ', "kMGTPE"[unit], 'B');
}

ProgressLine::~ProgressLine() { draw_progress(""); }

bool ProgressLine::is_shown() {
  static const bool is_terminal = ::isatty(STDERR_FILENO) != 0;
  return is_terminal;
}

void ProgressLine::show(uint64_t count, std::optional<double> fraction) {
  if (!is_due()) return;
  const auto rate = static_cast<uint64_t>(static_cast<double>(count) / seconds());
  draw_progress(concat(grouped(count), ' ', counted_, percent_text(fraction),
                       count == 0 ? "" : concat(", ", grouped(rate), " a second"), time_left(fraction)));
}

void ProgressLine::show_uncounted(std::optional<double> fraction) {
  if (is_due()) draw_progress(concat(counted_, percent_text(fraction), time_left(fraction)));
}

void ProgressLine::show_state(uint64_t count, std::string_view state) {
  if (is_due()) draw_progress(printable(concat(grouped(count), ' ', counted_, ", ", state)));
}

std::string ProgressLine::time_left(std::optional<double> fraction) const {
  // The first moments say little about the rest.
  constexpr double least_fraction = 0.005;
  if (fraction.value_or(0) < least_fraction || *fraction >= 1) return {};
  return concat(", ", duration_text(seconds() * (1 / *fraction - 1)), " left");
}

bool ProgressLine::is_due() {
  if (!is_shown()) return false;
  const Clock::time_point now = Clock::now();
  if (now - drawn_ < redraw_interval || now == started_) return false;
  drawn_ = now;
  return true;
}

std::optional<double> fraction_of(uint64_t part, std::optional<uint64_t> whole) {
  if (whole.value_or(0) == 0) return std::nullopt;
  return std::min(1.0, static_cast<double>(part) / static_cast<double>(*whole));
}

}  // namespace coppice::cli
