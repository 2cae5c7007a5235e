#include <pthread.h>
#include <unistd.h>

#include <climits>
#include <csignal>

#include "cli/commands.hpp"
#include "cli/database_argument.hpp"
#include "cli/replication_report.hpp"
#include "database/folder.hpp"
#include "support/file.hpp"
#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

using replication::Progress;
using replication::Specification;

constexpr timespec redraw_interval{.tv_sec = 0, .tv_nsec = 200'000'000};
/// The replicator's thread sends this to ours when it has finished.
constexpr int finished_signal = SIGUSR1;

replication::Selection selection_of(const ReplicateArguments& arguments) {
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
    Folder& folder = folders.open(first.folder, OpenFolders::IfMissing::fail);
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
    return replication::LocalAddress{&folders.open(database.folder, if_missing), database.name};
  replication::RemoteAddress address = *database.remote;
  address.may_stream = !arguments.no_stream;
  if (!arguments.trusted_roots.empty()) address.trusted_roots = read_file(arguments.trusted_roots);
  return address;
}

std::string host_name() {
  char name[HOST_NAME_MAX + 1] = {};
  gethostname(name, HOST_NAME_MAX);
  return name;
}

/// Threads inherit this, so it must come before any starts.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, finished_signal}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

Progress run_to_end(Specification specification, const sigset_t& signals, ReplicationReport& report) {
  replication::Replicator replicator;
  const auto on_progress = [&report, waiting_thread = pthread_self()](const Progress& progress) {
    report.warn_of_retries(progress);
    if (progress.finished) pthread_kill(waiting_thread, finished_signal);
  };
  const auto on_refusal = [&report](size_t direction, const replication::Refusal& refusal) {
    report.add_refusal(direction, refusal);
  };
  const auto run = replicator.start(std::move(specification), {on_progress, on_refusal});
  while (!run->progress().finished) {
    const int received =
        sigtimedwait(&signals, nullptr, report.shows_progress() ? &redraw_interval : nullptr);
    if (received == SIGINT || received == SIGTERM) run->stop();
    report.show_progress(run->progress());
  }
  return run->wait();
}

int run(const ReplicateArguments& arguments, Specification specification) {
  const sigset_t signals = block_signals();
  specification.persistence =
      arguments.live ? replication::Persistence::live : replication::Persistence::once;
  specification.selection = selection_of(arguments);
  specification.create = arguments.create;

  DatabaseArgument source = DatabaseArgument::parse(arguments.source);
  DatabaseArgument target = DatabaseArgument::parse(arguments.target);
  OpenFolders folders;
  fill_in_names(source, target, folders);
  using IfMissing = OpenFolders::IfMissing;
  const IfMissing for_target = arguments.create ? IfMissing::create : IfMissing::fail;
  specification.source =
      address_of(source, folders, specification.both_ways ? for_target : IfMissing::fail, arguments);
  specification.target = address_of(target, folders, for_target, arguments);
  if (source.remote && target.remote) specification.runner = host_name();

  ReplicationReport report(source.str(), target.str(), arguments);
  return report.finish(run_to_end(std::move(specification), signals, report));
}

}  // namespace

int replicate(const ReplicateArguments& arguments) { return run(arguments, {}); }

int sync(const ReplicateArguments& arguments) { return run(arguments, {.both_ways = true}); }

}  // namespace coppice::cli
