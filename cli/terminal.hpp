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

/// A printable line on standard error, without the password of any URL in it.
void complain(std::string_view message);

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
  /// For a time when nothing moves: `state`, such as "connecting", stands in place of the rate.
  void show_state(uint64_t count, std::string_view state);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_due();

  std::string counted_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point drawn_;
};

/// For ProgressLine::show. Nothing if the whole is unknown or empty.
std::optional<double> fraction_of(uint64_t part, std::optional<uint64_t> whole);

}  // namespace coppice::cli
