#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <cstdio>

#include "cli/commands.hpp"
#include "support/error.hpp"

namespace coppice::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

/// Makes `command` call `run` with the arguments returned, once they are filled, and keep its exit status.
template <class Arguments>
Arguments& on_command(CLI::App& command, int (*run)(const Arguments&), int& status) {
  const auto arguments = std::make_shared<Arguments>();
  command.callback([arguments, run, &status] { status = run(*arguments); });
  return *arguments;
}

void add_serve(CLI::App& app, int& status) {
  CLI::App& command = *app.add_subcommand("serve", "Serve a data folder over CouchDB's HTTP API");
  ServeArguments& arguments = on_command(command, serve, status);
  command.add_option("--data", arguments.data, "The data folder, created if need be (default: data)")
      ->type_name("DIR");
  command.add_option("--port", arguments.port, "The port; 0 picks a free one (default: 5984)")
      ->type_name("N");
  command.add_option("--host", arguments.host, "The address to listen on (default: 127.0.0.1)")
      ->type_name("HOST");
  command.add_option("--config", arguments.config, "An INI file with CouchDB's sections and keys")
      ->type_name("FILE");
  command.footer(
      "COPPICE_USER and COPPICE_PASSWORD set the admin. With no admin, the first start makes\n"
      "a password and prints it once.");
}

void add_replication_options(CLI::App& command, ReplicateArguments& arguments) {
  command.add_flag("--live", arguments.live, "Go on copying changes as they happen, until Ctrl-C");
  command.add_flag("--create", arguments.create, "Create the database to copy to, if it is missing");
  CLI::Option* const selector =
      command.add_option("--selector", arguments.selector, "Only documents that match this Mango selector")
          ->type_name("JSON");
  command.add_option("--ids", arguments.ids, "Only these documents")
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(selector);
  command.add_flag("--json", arguments.json, "Print the result as JSON");
  command.add_option("--ca", arguments.trusted_roots, "Trust these PEM certificates, not the system's")
      ->type_name("FILE");
  command.add_flag("--no-stream", arguments.no_stream, "Use CouchDB's protocol with Coppice servers too");
  command.footer(
      "A database is a URL, DIR#NAME for one in a data folder, or DIR where the name is evident.\n"
      "The exit status is 1 if it failed or a document was refused, and 130 if it was interrupted.");
}

void add_replicate_and_sync(CLI::App& app, int& status) {
  CLI::App& one_way = *app.add_subcommand("replicate", "Copy one database's changes to another");
  ReplicateArguments& copy = on_command(one_way, replicate, status);
  one_way.add_option("SOURCE", copy.source, "The database to copy from")->required();
  one_way.add_option("TARGET", copy.target, "The database to copy to")->required();
  add_replication_options(one_way, copy);

  CLI::App& both_ways = *app.add_subcommand("sync", "Copy two databases' changes to each other");
  ReplicateArguments& exchange = on_command(both_ways, sync, status);
  both_ways.add_option("A", exchange.source, "One database")->required();
  both_ways.add_option("B", exchange.target, "The other")->required();
  add_replication_options(both_ways, exchange);
}

int run(int argc, char** argv) {
  CLI::App app("Coppice: a sync engine for offline-first apps that speaks CouchDB's protocol.", "coppice");
  app.set_version_flag("--version", "coppice " COPPICE_VERSION);
  app.require_subcommand(0, 1);
  int status = 0;
  add_serve(app, status);
  add_replicate_and_sync(app, status);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_usage;
  }
  if (app.get_subcommands().empty()) std::fputs(app.help().c_str(), stdout);
  return status;
}

}  // namespace
}  // namespace coppice::cli

int main(int argc, char** argv) {
  // A peer that has gone is an error from write, and no reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return coppice::cli::run(argc, argv);
  } catch (...) {
    std::fprintf(stderr, "coppice: %s\n", coppice::current_error().what());
    return coppice::cli::exit_failure;
  }
}
