#include <unistd.h>

#include <climits>

#include "cli/commands.hpp"
#include "cli/database_argument.hpp"
#include "cli/interruption.hpp"
#include "cli/replication_report.hpp"
#include "database/folder.hpp"
#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

using replication::Progress;
using replication::Specification;

struct ReplicateArguments {
  bool both_ways = false;
  std::string source;
  std::string target;
  bool live = false;
  bool create = false;
  std::optional<std::string> selector;
  std::vector<std::string> ids;
  bool json = false;
  std::string trusted_roots;
  bool no_stream = false;
};

replication::Selection selection_of(const ReplicateArguments& arguments) {
  if (arguments.selector && !arguments.ids.empty()) throw usage_error("Give --selector or --ids, not both.");
  std::optional<Json> selector;
  if (arguments.selector && !(selector = Json::try_parse(*arguments.selector))) {
    throw bad_request("--selector must be JSON, such as '{\"type\": \"order\"}'.");
  }
  return replication::Selection::from_json(
      json_object({{"selector", selector.value_or(Json())},
                   {"doc_ids", arguments.ids.empty() ? Json() : to_json(arguments.ids)}}));
}

/// A plain folder takes the other argument's name. The first may instead mean its only database.
void fill_in_names(DatabaseArgument& first, DatabaseArgument& second, OpenFolders& folders) {
  if (first.name.empty() && is_data_folder(first.folder)) {
    Folder& folder = folders.open(first.folder, OpenFolders::IfMissing::fail, second.name);
    const std::vector<std::string> names = own_databases(folder);
    if (names.size() == 1 && !folder.engine().find(second.name)) first.name = names.front();
  }
  if (first.name.empty()) first.name = second.name;
  if (second.name.empty()) second.name = first.name;
  if (first.name.empty())
    throw bad_request(
        concat("Say which database of ", first.folder, " is meant, as in ", first.folder, "#NAME."));
}

replication::Address address_of(const DatabaseArgument& database, OpenFolders& folders,
                                OpenFolders::IfMissing if_missing, const ReplicateArguments& arguments) {
  if (!database.remote)
    return replication::LocalAddress{&folders.open(database.folder, if_missing, database.name),
                                     database.name};
  replication::RemoteAddress address = *database.remote;
  address.may_stream = !arguments.no_stream;
  return address;
}

std::string host_name() {
  char name[HOST_NAME_MAX + 1] = {};
  gethostname(name, HOST_NAME_MAX);
  return name;
}

Progress run_to_end(Specification specification, ReplicationReport& report) {
  replication::Replicator replicator;
  const auto on_progress = [&report](const Progress& progress) {
    report.warn_of_retries(progress);
    if (progress.finished) wake();
  };
  const auto on_refusal = [&report](size_t direction, const replication::Refusal& refusal) {
    report.add_refusal(direction, refusal);
  };
  const auto run = replicator.start(std::move(specification), {on_progress, on_refusal});
  while (!run->progress().finished) {
    nap(ProgressLine::is_shown() ? std::optional(ProgressLine::redraw_interval) : std::nullopt);
    if (is_interrupted()) run->stop();
    report.show_progress(run->progress());
  }
  return run->wait();
}

Exit run(const ReplicateArguments& arguments) {
  catch_interruption();
  Specification specification{.both_ways = arguments.both_ways};
  specification.persistence =
      arguments.live ? replication::Persistence::live : replication::Persistence::once;
  specification.selection = selection_of(arguments);
  specification.create = arguments.create;

  DatabaseArgument source = DatabaseArgument::parse(arguments.source, arguments.trusted_roots);
  DatabaseArgument target = DatabaseArgument::parse(arguments.target, arguments.trusted_roots);
  OpenFolders folders;
  fill_in_names(source, target, folders);
  using IfMissing = OpenFolders::IfMissing;
  const IfMissing for_target = arguments.create ? IfMissing::create : IfMissing::fail;
  specification.source =
      address_of(source, folders, specification.both_ways ? for_target : IfMissing::fail, arguments);
  specification.target = address_of(target, folders, for_target, arguments);
  if (source.remote && target.remote) specification.runner = host_name();

  ReplicationReport report(source.str(), target.str(),
                           {.live = arguments.live, .create = arguments.create, .json = arguments.json});
  return report.finish(run_to_end(std::move(specification), report));
}

/// `first` and `second` are the two databases.
std::vector<Option> options_for(ReplicateArguments& arguments, Option first, Option second) {
  return {first,
          second,
          {"--live", &arguments.live, "Go on copying changes as they happen, until Ctrl-C"},
          {"--create", &arguments.create, "Create the database to copy to, if it is missing"},
          {"--selector JSON", &arguments.selector, "Only documents that match this Mango selector"},
          {"--ids A,B", &arguments.ids, "Only these documents"},
          {"--no-stream", &arguments.no_stream, "Use CouchDB's protocol with Coppice servers too"},
          json_option(arguments.json),
          trusted_roots_option(arguments.trusted_roots)};
}

}  // namespace

Command replicate_command() {
  const auto arguments = std::make_shared<ReplicateArguments>();
  return {
      .name = "replicate",
      .summary = "Copy one database's changes to another",
      .description =
          "Only what the target lacks is copied. Ctrl-C stops at a checkpoint, and the next run goes on from "
          "there.",
      .options = options_for(*arguments, {"SOURCE", &arguments->source, "The database to copy from"},
                             {"TARGET", &arguments->target, "The database to copy to"}),
      .examples =
          {{"Take a local copy", "coppice replicate https://example.com/ledger data --create"},
           {"Keep sending orders",
            R"(coppice replicate data#shop https://example.com/shop --live --selector '{"type":"order"}')"}},
      .run = with_arguments(arguments, run)};
}

Command sync_command() {
  const auto arguments = std::make_shared<ReplicateArguments>(ReplicateArguments{.both_ways = true});
  return {
      .name = "sync",
      .summary = "Copy two databases' changes to each other",
      .description =
          "Edits that were made on both sides are all kept, as conflicts, unless a merge rule settles them.",
      .options = options_for(*arguments, {"A", &arguments->source, "One database"},
                             {"B", &arguments->target, "The other"}),
      .examples = {{"Stay in step with a server",
                    "coppice sync data#ledger https://example.com/ledger --live"}},
      .run = with_arguments(arguments, run)};
}

}  // namespace coppice::cli
