#include "cli/completions.hpp"

#include "cli/terminal.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

using Commands = std::span<const Command>;

std::string with_escapes(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char character : text) {
    if (special.find(character) != std::string_view::npos) escaped += '\\';
    escaped += character;
  }
  return escaped;
}

/// One word, to any of the three shells.
std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char character : text) word += character == '\'' ? "'\\''" : std::string(1, character);
  return word + '\'';
}

/// The words that may be an option's value, with spaces between, or none if it is not from a list.
std::string words_for(const Option& option, Commands commands) {
  std::string words;
  for (const std::string& choice : option.choices()) words += concat(words.empty() ? "" : " ", choice);
  if (option.value_name() != "COMMAND") return words;
  for (const Command& command : commands) words += concat(words.empty() ? "" : " ", command.name);
  return words;
}

bool takes_path(const Option& option) {
  return option.is_positional() || option.value_name() == "FILE" || option.value_name() == "DIR";
}

std::string bash_case(const Command& command, Commands commands) {
  std::string names = "--help";
  std::string positional;
  std::string values;
  for (const Option& option : command.options) {
    const std::string words = words_for(option, commands);
    if (option.is_positional()) {
      positional += words;
      continue;
    }
    names += concat(' ', option.name());
    if (!words.empty())
      values += concat("      [[ $previous == ", option.name(), " ]] && words='", words, "'\n");
  }
  return concat("    ", command.name, ")\n      options='", names, "' words='", positional, "'\n", values,
                "      ;;\n");
}

std::string bash_script(Commands commands) {
  std::string script =
      "_coppice() {\n"
      "  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]} options words\n"
      "  case ${COMP_WORDS[1]} in\n";
  std::string names;
  for (const Command& command : commands) {
    script += bash_case(command, commands);
    names += concat(' ', command.name);
  }
  return concat(script, "  esac\n  ((COMP_CWORD == 1)) && options='--help --version' words='",
                names.substr(1),
                "'\n"
                "  [[ $current == -* ]] && words=$options\n"
                "  COMPREPLY=($(compgen -W \"$words\" -- \"$current\"))\n"
                "}\n"
                "complete -o default -F _coppice coppice\n");
}

std::string zsh_specification(const Option& option, Commands commands) {
  const std::string words = words_for(option, commands);
  const std::string action = !words.empty() ? concat('(', words, ')') : takes_path(option) ? "_files" : " ";
  const std::string value = concat(':', with_escapes(option.value_name(), ":"), ':', action);
  if (option.is_positional()) return shell_word(option.is_required() ? value : ':' + value);
  return shell_word(concat(option.name(), '[', with_escapes(option.help, "[]\\"), ']',
                           option.value_name().empty() ? "" : value));
}

std::string zsh_script(Commands commands) {
  std::string summaries;
  std::string cases;
  for (const Command& command : commands) {
    summaries += concat("      ", shell_word(concat(command.name, ':', command.summary)), '\n');
    cases += concat("    ", command.name, ") _arguments");
    for (const Option& option : command.options) cases += " \\\n      " + zsh_specification(option, commands);
    cases += " ;;\n";
  }
  return concat(
      "#compdef coppice\n_coppice() {\n  if ((CURRENT == 2)); then\n    local -a names=(\n", summaries,
      "    )\n    _describe command names\n    return\n  fi\n"
      "  shift words\n  ((CURRENT--))\n  case $words[1] in\n",
      cases,
      "  esac\n}\n"
      "if [[ $funcstack[1] == _coppice ]]; then _coppice \"$@\"; else compdef _coppice coppice; fi\n");
}

std::string fish_line(const Command& command, const Option& option, Commands commands) {
  const std::string words = words_for(option, commands);
  if (option.is_positional() && words.empty()) return {};
  std::string line = concat("complete -c coppice -n '__fish_seen_subcommand_from ", command.name, '\'');
  if (option.is_positional()) return concat(line, " -f -a ", shell_word(words), '\n');
  line += concat(" -l ", option.name().substr(2));
  if (option.letter != 0) line += concat(" -s ", option.letter);
  if (!option.value_name().empty()) line += takes_path(option) ? " -r" : " -x";
  if (!words.empty()) line += " -a " + shell_word(words);
  return concat(line, " -d ", shell_word(option.help), '\n');
}

std::string fish_script(Commands commands) {
  std::string script;
  for (const Command& command : commands) {
    script += concat("complete -c coppice -n __fish_use_subcommand -f -a ", command.name, " -d ",
                     shell_word(command.summary), '\n');
    for (const Option& option : command.options) script += fish_line(command, option, commands);
  }
  return script;
}

}  // namespace

Command completions_command(const std::vector<Command>& commands) {
  const auto shell = std::make_shared<std::string>();
  return {.name = "completions",
          .summary = "Print a shell's completion script",
          .options = {{"SHELL bash|zsh|fish", shell.get(), "bash, zsh or fish"}},
          .examples = {{"Complete commands and options in this shell", "source <(coppice completions bash)"}},
          .run = [shell, &commands] {
            print((*shell == "bash" ? bash_script : *shell == "zsh" ? zsh_script : fish_script)(commands));
            return Exit::success;
          }};
}

}  // namespace coppice::cli
