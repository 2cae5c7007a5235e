#include "cli/help.hpp"

#include <algorithm>

#include "cli/terminal.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

constexpr size_t page_width = 80;
/// A longer term gets a line to itself.
constexpr size_t widest_term = 24;

constexpr std::string_view tagline = "a sync engine for offline-first apps that speaks CouchDB's protocol";
constexpr std::string_view about_databases =
    "A database is a URL, DIR#NAME for one in a local data folder, or DIR where the name is evident.";

struct Definition {
  std::string term;
  std::string_view meaning;
};
using Definitions = std::vector<Definition>;

Definitions environment() {
  return {{"COPPICE_USER", "The user for a URL on this machine that names none"},
          {"COPPICE_PASSWORD", "The password for a URL that names only a user, or is on this machine"},
          {"NETRC", "A file to read in place of ~/.netrc"}};
}

Definitions exit_statuses() {
  return {{"0", "Success"},
          {"1", "Failure, or a comparison or check that found something"},
          {"2", "A command line that makes no sense"},
          {"3", "Partial success: some documents were refused, and are listed"},
          {"130", "Stopped by Ctrl-C"},
          {"141", "The reader of standard output has gone"}};
}

Definitions options_of(const Command& command) {
  Definitions options;
  for (const Option& option : command.options) {
    const std::string letter = option.letter == 0 ? "" : concat('-', option.letter, ", ");
    options.push_back(
        {concat(letter, option.is_positional() ? option.name() : option.synopsis), option.help});
  }
  return options;
}

std::string usage_of(const Command& command) {
  std::string usage = concat("coppice ", command.name);
  for (const Option& option : command.options) {
    if (option.is_positional()) usage += concat(' ', split(option.synopsis, ' ').front());
  }
  const bool has_named = !std::all_of(command.options.begin(), command.options.end(),
                                      [](const Option& option) { return option.is_positional(); });
  return has_named ? usage + " [OPTIONS]" : usage;
}

/// For text that starts at column `indent`.
std::string wrapped(std::string_view text, size_t indent) {
  std::string lines;
  size_t column = indent;
  for (const std::string_view word : split(text, ' ')) {
    if (column > indent && column + 1 + word.size() > page_width) {
      lines.append(1, '\n').append(indent, ' ');
      column = indent;
    }
    if (column > indent) lines += ' ';
    lines += word;
    column += word.size() + (column > indent ? 1 : 0);
  }
  return lines + '\n';
}

std::string section(std::string_view title, const Definitions& definitions) {
  size_t width = 0;
  for (const Definition& entry : definitions) {
    if (entry.term.size() <= widest_term) width = std::max(width, entry.term.size());
  }
  std::string text = concat('\n', title, ":\n");
  for (const auto& [term, meaning] : definitions) {
    const std::string gap =
        term.size() > width ? '\n' + std::string(width + 4, ' ') : std::string(width + 2 - term.size(), ' ');
    text += concat("  ", term, gap, wrapped(meaning, width + 4));
  }
  return text;
}

/// One line of a manual page, in which nothing is a request, and hyphens and quotes stay as they are typed.
std::string roff(std::string_view text) {
  std::string line = "\\&";
  for (const char character : text) {
    switch (character) {
      case '\\':
        line += "\\e";
        break;
      case '-':
        line += "\\-";
        break;
      case '\'':
        line += "\\(aq";
        break;
      case '`':
        line += "\\(ga";
        break;
      case '~':
        line += "\\(ti";
        break;
      default:
        line += character;
    }
  }
  return line + '\n';
}

std::string roff_list(const Definitions& definitions) {
  std::string text;
  for (const auto& [term, meaning] : definitions) text += concat(".TP\n.B\n", roff(term), roff(meaning));
  return text;
}

std::string roff_section(const Command& command) {
  std::string text = concat(".SS\n", roff(usage_of(command)), roff(concat(command.summary, '.')));
  for (const std::string_view paragraph : split(command.description, '\n')) {
    if (!paragraph.empty()) text += ".PP\n" + roff(paragraph);
  }
  text += roff_list(options_of(command));
  for (const auto& [purpose, line] : command.examples)
    text += concat(".PP\n", roff(concat(purpose, ':')), ".RS\n.EX\n", roff(line), ".EE\n.RE\n");
  return text;
}

std::string manual_page(std::span<const Command> commands) {
  std::string page =
      concat(".TH COPPICE 1 \"\" \"Coppice " COPPICE_VERSION "\"\n.nh\n.ad l\n.SH NAME\ncoppice \\- ",
             tagline, "\n.SH SYNOPSIS\n.B coppice\n.I command\n.RI [ arguments ]\n.SH DESCRIPTION\n",
             roff(about_databases), ".SH COMMANDS\n");
  for (const Command& command : commands) page += roff_section(command);
  return concat(page, ".SH ENVIRONMENT\n", roff_list(environment()), ".SH EXIT STATUS\n",
                roff_list(exit_statuses()));
}

/// Whether they are the same but for a letter or two in one place.
bool looks_like(std::string_view typed, std::string_view name) {
  const auto [typed_front, name_front] = std::mismatch(typed.begin(), typed.end(), name.begin(), name.end());
  const auto [typed_back, name_back] = std::mismatch(typed.rbegin(), std::make_reverse_iterator(typed_front),
                                                     name.rbegin(), std::make_reverse_iterator(name_front));
  const auto differing = std::max(typed_back.base() - typed_front, name_back.base() - name_front);
  return differing <= (name.size() > 3 ? 2 : 1);
}

struct HelpArguments {
  std::optional<std::string> command;
  bool man = false;
};

}  // namespace

const Command& find_command(std::span<const Command> commands, std::string_view name) {
  std::string suggestion;
  for (const Command& command : commands) {
    if (command.name == name) return command;
    if (suggestion.empty() && looks_like(name, command.name))
      suggestion = concat(" Did you mean `", command.name, "`?");
  }
  throw usage_error(concat('`', name, "` is not a command.", suggestion));
}

std::string overview(std::span<const Command> commands) {
  Definitions summaries;
  for (const Command& command : commands) summaries.push_back({std::string(command.name), command.summary});
  return concat("Coppice: ", tagline, ".\n\nUsage: coppice COMMAND [ARGUMENTS]\n",
                section("Commands", summaries), '\n', wrapped(about_databases, 0),
                section("Environment", environment()), section("Exit status", exit_statuses()),
                "\n`coppice help COMMAND` gives a command's options, with examples.\n");
}

std::string help_for(const Command& command) {
  std::string text = concat(command.summary, ".\n\nUsage: ", usage_of(command), '\n');
  for (const std::string_view paragraph : split(command.description, '\n')) {
    if (!paragraph.empty()) text += '\n' + wrapped(paragraph, 0);
  }
  text += section("Arguments", options_of(command)) + "\nExamples:\n";
  for (const auto& [purpose, line] : command.examples) text += concat("  # ", purpose, "\n  ", line, '\n');
  return text;
}

Command help_command(const std::vector<Command>& commands) {
  const auto arguments = std::make_shared<HelpArguments>();
  return {.name = "help",
          .summary = "Explain a command",
          .options = {{"[COMMAND]", &arguments->command, "The command to explain"},
                      {"--man", &arguments->man, "Print the manual page, in roff"}},
          .examples = {{"Read the manual without installing it", "coppice help --man | man -l -"}},
          .run = [arguments, &commands] {
            print(arguments->man       ? manual_page(commands)
                  : arguments->command ? help_for(find_command(commands, *arguments->command))
                                       : overview(commands));
            return Exit::success;
          }};
}

}  // namespace coppice::cli
