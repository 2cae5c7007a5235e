// `evict` and `fetch`.
#include "cli/commands.hpp"
#include "cli/data/databases.hpp"
#include "cli/terminal.hpp"
#include "database/folder.hpp"
#include "replicator/app/fetch.hpp"
#include "replicator/custody/peer_record.hpp"
#include "replicator/replicator.hpp"
#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

struct CustodyArguments {
  std::string database;
  std::string peer;
  std::string selector;
  std::vector<std::string> ids;
  bool json = false;
  std::string trusted_roots;

  std::vector<Option> around(Option own) {
    return {{"DB", &database, "The local database: DIR#NAME or DIR"},
            {"PEER", &peer, "The database that it syncs with, and with the same user"},
            own,
            json_option(json),
            trusted_roots_option(trusted_roots)};
  }
};

/// A local database and its peer, as the pull between them.
class Ends {
 public:
  explicit Ends(const CustodyArguments& arguments) {
    DatabaseArgument local = DatabaseArgument::parse(arguments.database);
    DatabaseArgument peer = DatabaseArgument::parse(arguments.peer, arguments.trusted_roots);
    if (local.remote || local.is_bundle()) throw usage_error("DB must be in a data folder.");
    if (peer.is_bundle()) throw usage_error("PEER must be a URL or in a data folder.");
    fill_in_names(local, peer, folders_);
    const replication::LocalAddress target = address_of(local);
    database_ = target.folder->find(target.name);
    if (!database_) throw no_database_at(local.str());
    pull_.target = target;
    pull_.source = peer.remote ? replication::Address(*peer.remote) : address_of(peer);
  }

  const Database& database() const { return *database_; }
  const replication::Specification& pull() const { return pull_; }

 private:
  replication::LocalAddress address_of(const DatabaseArgument& argument) {
    return {&folders_.open(argument.folder, OpenFolders::IfMissing::fail, argument.name), argument.name};
  }

  OpenFolders folders_;
  std::optional<Database> database_;
  replication::Specification pull_;
};

Exit evict(const CustodyArguments& arguments) {
  if (arguments.selector.empty()) throw usage_error("Say which documents to evict, with --selector.");
  const Selector selector(json_argument(arguments.selector, "--selector"));
  const Ends ends(arguments);
  const replication::Eviction eviction =
      replication::PeerRecord::open(ends.database(), ends.pull().source)->evict(selector);
  if (arguments.json) {
    print_json(json_object({{"ok", true}, {"evicted", eviction.evicted}, {"kept", eviction.kept}}));
  } else {
    print_line(concat(counted(eviction.evicted, "document"), " evicted",
                      eviction.kept == 0 ? ""
                                         : concat(", and ", grouped(eviction.kept),
                                                  " kept that the peer is not known to hold")));
  }
  return Exit::success;
}

Exit fetch(const CustodyArguments& arguments) {
  if (arguments.ids.empty()) throw usage_error("Say which documents to fetch, with --ids.");
  const Ends ends(arguments);
  replication::Replicator replicator;
  const replication::Status status =
      replicator.start(replication::fetch_specification(ends.pull(), arguments.ids))
          ->wait()
          .directions.front();
  if (status.error) throw Error(*status.error);
  const std::vector<replication::Refusal> failures =
      replication::not_fetched(ends.database(), arguments.ids, status);
  for (const replication::Refusal& failure : failures)
    complain(concat(to_json(failure.id).text(), " was not fetched: ", failure.error.name(), ": ",
                    failure.error.reason()));
  const uint64_t fetched = arguments.ids.size() - failures.size();
  if (arguments.json) {
    print_json(json_object({{"ok", failures.empty()}, {"fetched", fetched}, {"failed", failures}}));
  } else {
    print_line(counted(fetched, "document") + " fetched");
  }
  return failures.empty() ? Exit::success : Exit::partial;
}

}  // namespace

Command evict_command() {
  const auto arguments = std::make_shared<CustodyArguments>();
  return {
      .name = "evict",
      .summary = "Remove local copies of documents that a peer holds",
      .description =
          "It leaves no tombstone, so other replicas keep theirs, and it needs no network. A document stays "
          "unless earlier runs of `sync` or `replicate` have shown that the peer holds it as it is now.",
      .options = arguments->around({"--selector JSON", &arguments->selector, "The documents to evict"}),
      .examples =
          {{"Make room",
            R"(coppice evict data#cases https://nurse@example.com/cases --selector '{"state":"closed"}')"}},
      .run = with_arguments(arguments, evict)};
}

Command fetch_command() {
  const auto arguments = std::make_shared<CustodyArguments>();
  return {.name = "fetch",
          .summary = "Copy documents from a peer by id",
          .description = "It uses no checkpoint, so it brings back documents that were evicted.",
          .options = arguments->around({"--ids A,B", &arguments->ids, "The documents to fetch"}),
          .examples = {{"Reopen an old case",
                        "coppice fetch data#cases https://nurse@example.com/cases --ids case-12"}},
          .run = with_arguments(arguments, fetch)};
}

}  // namespace coppice::cli
