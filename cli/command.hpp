#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "support/error.hpp"

// A command is described once, and its parser, help, manual page and completions are made from that.
namespace coppice::cli {

enum class Exit {
  success = 0,
  /// Also a negative answer: replicas that differ, or a database with faults.
  failure = 1,
  usage = 2,
  /// It ran to the end, but some documents were refused.
  partial = 3,
  /// As a shell reports SIGINT and SIGPIPE.
  interrupted = 130,
  output_closed = 141,
};

/// A command line that makes no sense. It ends the program with Exit::usage.
inline Error usage_error(std::string reason) { return {"usage", std::move(reason)}; }

struct Option {
  /// A `bool` makes a flag. A list is given as A,B or by repeating the option.
  using Target = std::variant<bool*, std::string*, std::optional<std::string>*, std::optional<uint16_t>*,
                              std::optional<uint64_t>*, std::vector<std::string>*>;

  /// "--name VALUE" or "--flag"; for an argument told by its place, "NAME" or "[NAME]". A VALUE of FILE, DIR
  /// or "a|b|c" is completed by shells, and the last allows nothing else.
  std::string_view synopsis;
  Target target;
  std::string_view help;
  /// A short form, or 0.
  char letter = 0;

  bool is_positional() const { return !synopsis.starts_with('-'); }
  bool is_required() const { return is_positional() && !synopsis.starts_with('['); }
  /// Without brackets or a value.
  std::string_view name() const;
  /// Empty for a flag.
  std::string_view value_name() const;
  std::vector<std::string> choices() const;
};

struct Example {
  std::string_view purpose;
  std::string_view line;
};

struct Command {
  std::string_view name;
  /// One line, with no full stop.
  std::string_view summary;
  /// Paragraphs, one to a line.
  std::string_view description;
  std::vector<Option> options;
  std::vector<Example> examples;
  /// Called once the options' targets are filled. An Error that it throws is printed, as JSON too if the
  /// command has `--json` set, and decides the status.
  std::function<Exit()> run;
};

/// For Command::run. It keeps `arguments`, which the options point into, alive.
template <class Arguments>
std::function<Exit()> with_arguments(std::shared_ptr<Arguments> arguments, Exit (*run)(const Arguments&)) {
  return [arguments, run] { return run(*arguments); };
}

inline Option json_option(bool& json) { return {"--json", &json, "Print the result as JSON"}; }
inline Option trusted_roots_option(std::string& path) {
  return {"--ca FILE", &path, "Trust these PEM certificates, not the system's"};
}

/// Fills the targets of the command's options from the words after its name. False if they ask for help.
/// Throws a usage_error.
bool parse_arguments(const Command& command, std::span<char* const> words);

}  // namespace coppice::cli
