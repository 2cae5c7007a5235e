#include <algorithm>
#include <csignal>

#include "cli/commands.hpp"
#include "cli/completions.hpp"
#include "cli/help.hpp"
#include "cli/terminal.hpp"
#include "support/json_writer.hpp"
#include "views/script/preemption.hpp"

namespace coppice::cli {
namespace {

/// In the order that help lists them.
std::vector<Command> product_commands() {
  return {
      serve_command(),     replicate_command(), sync_command(),    mirror_command(),   diff_command(),
      import_command(),    export_command(),    get_command(),     put_command(),      query_command(),
      conflicts_command(), resolve_command(),   refused_command(), rejected_command(), evict_command(),
      fetch_command(),     check_command(),     compact_command(), salvage_command(),
  };
}

bool wants_json(const Command& command) {
  return std::any_of(command.options.begin(), command.options.end(), [](const Option& option) {
    return option.synopsis == "--json" && *std::get<bool*>(option.target);
  });
}

/// `command` is null if none was recognised.
Exit report(const Error& error, const Command* command) {
  if (error.name() == "output_closed") return Exit::output_closed;
  complain(error.what());
  if (error.name() == "usage") {
    complain(concat("see `coppice help", command ? " " : "", command ? command->name : "", "`"));
    return Exit::usage;
  }
  if (command && wants_json(*command) && !has_printed()) {
    try {
      print_json(
          json_object({{"ok", false}, {"error", error.name()}, {"reason", without_passwords(error.what())}}));
    } catch (const Error&) {
      // Standard error has it already.
    }
  }
  return error.name() == "interrupted" ? Exit::interrupted : Exit::failure;
}

Exit run(std::span<char* const> words) {
  std::vector<Command> commands = product_commands();
  commands.push_back(completions_command(commands));
  commands.push_back(help_command(commands));

  const Command* command = nullptr;
  try {
    const std::string_view first = words.empty() ? "--help" : words.front();
    if (first == "--version") {
      print("coppice " COPPICE_VERSION "\n");
    } else if (first == "--help" || first == "-h") {
      print(overview(commands));
    } else {
      command = &find_command(commands, first);
      if (parse_arguments(*command, words.subspan(1))) return command->run();
      print(help_for(*command));
    }
    return Exit::success;
  } catch (...) {
    return report(current_error(), command);
  }
}

}  // namespace
}  // namespace coppice::cli

int main(int argc, char** argv) {
  // A peer that has gone is an error from write, and no reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  // Nor is a limit on the size of files, which is then met as a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  coppice::script::allow_preemption();
  return static_cast<int>(coppice::cli::run({argv + 1, argv + argc}));
}
