#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/json.hpp"

// Results go to standard output; messages and progress go to standard error. Any thread may call these.
namespace coppice::cli {

/// Text that a user or a peer chose, unable to drive a terminal or forge a line: control characters become
/// JSON's escapes. So normal-form JSON stays the same JSON.
std::string printable(std::string_view text);

bool output_is_terminal();
/// Writes to standard output at once. Throws Error "output_closed", which ends the program quietly, if the
/// reader has gone, and "io_error" or "insufficient_storage" for any other failure.
void print(std::string_view text);
/// These two end the line, and make it printable.
void print_line(std::string_view text);
void print_json(JsonView json);
/// Indented on a terminal, and otherwise on one line.
void print_for_reading(JsonView json);
bool has_printed();

/// Hides the password of each URL in it.
std::string without_passwords(std::string_view message);
/// A printable line on standard error, without passwords.
void complain(std::string_view message);

/// Printable, over several lines.
std::string indented(JsonView json);
/// "1,200".
std::string grouped(uint64_t count);
/// "1 document", "1,200 documents".
std::string counted(uint64_t count, std::string_view noun);
/// "1.2 MB".
std::string size_text(uint64_t bytes);

/// A line that is redrawn in place if standard error is a terminal, and is otherwise never written:
///
///     120,000 imported, 40%, 95,000 a second, 2 s left
///
/// Other output clears it first. There is one at a time, used by one thread at a time.
class ProgressLine {
 public:
  static constexpr std::chrono::milliseconds redraw_interval{200};

  /// `counted` follows the count.
  explicit ProgressLine(std::string counted) : counted_(std::move(counted)) {}
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  static bool is_shown();
  /// `fraction` is how much of the whole job is done, if that is known. Call it as often as you like.
  void show(uint64_t count, std::optional<double> fraction = {});
  /// For work that counts nothing: the line starts with the word alone, such as "checking".
  void show_uncounted(std::optional<double> fraction);
  /// For a time when nothing moves: `state`, such as "connecting", stands in place of the rate.
  void show_state(uint64_t count, std::string_view state);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_due();
  double seconds() const { return std::chrono::duration<double>(drawn_ - started_).count(); }
  std::string time_left(std::optional<double> fraction) const;

  std::string counted_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point drawn_;
};

/// For ProgressLine::show. Nothing if the whole is unknown or empty.
std::optional<double> fraction_of(uint64_t part, std::optional<uint64_t> whole);

}  // namespace coppice::cli
