#include <filesystem>

#include "cli/commands.hpp"
#include "cli/database_argument.hpp"
#include "cli/interruption.hpp"
#include "cli/replication_report.hpp"
#include "database/folder.hpp"
#include "replicator/bundle/bundle.hpp"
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
  std::optional<std::string> since;
  bool restore = false;
  bool retry = false;
  bool keep_withdrawn = false;
  bool json = false;
  std::string trusted_roots;
  bool no_stream = false;
  bool lazy_attachments = false;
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

replication::Address address_of(const DatabaseArgument& database, OpenFolders& folders,
                                OpenFolders::IfMissing if_missing, const ReplicateArguments& arguments) {
  if (database.is_bundle()) return replication::BundleAddress{database.bundle};
  if (!database.remote)
    return replication::LocalAddress{&folders.open(database.folder, if_missing, database.name),
                                     database.name};
  replication::RemoteAddress address = *database.remote;
  address.may_stream = !arguments.no_stream;
  return address;
}

/// `--since`: a sequence, or a bundle to go on from.
Json since_of(const ReplicateArguments& arguments) {
  if (!arguments.since) return {};
  if (!is_bundle_path(*arguments.since)) return to_json(*arguments.since);
  std::error_code absent;
  if (std::filesystem::equivalent(*arguments.since, arguments.target, absent))
    throw usage_error("The changes since a bundle go in another file, since they are no use without it.");
  return replication::verify_bundle(*arguments.since).last_seq;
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
  specification.retry_refused = arguments.retry;
  specification.custody =
      arguments.keep_withdrawn ? replication::Custody::record : replication::Custody::purge_withdrawn;

  DatabaseArgument source = DatabaseArgument::parse(arguments.source, arguments.trusted_roots);
  DatabaseArgument target = DatabaseArgument::parse(arguments.target, arguments.trusted_roots);
  if ((source.is_bundle() || target.is_bundle()) && (arguments.both_ways || arguments.live))
    throw usage_error("A bundle is written or read in one go, by `replicate` without --live.");
  specification.since_seq = since_of(arguments);
  OpenFolders folders;
  fill_in_names(source, target, folders);
  using IfMissing = OpenFolders::IfMissing;
  const IfMissing for_target = arguments.create ? IfMissing::create : IfMissing::fail;
  specification.source =
      address_of(source, folders, specification.both_ways ? for_target : IfMissing::fail, arguments);
  specification.target = address_of(target, folders, for_target, arguments);
  specification.lazy_attachments = arguments.lazy_attachments;
  replication::check_lazy_attachments(specification);
  for (const replication::Address* address : {&specification.source, &specification.target}) {
    const auto* local = std::get_if<replication::LocalAddress>(address);
    if (const auto database = local ? local->folder->find(local->name) : std::nullopt)
      recall_attachment_origin(*database, arguments.trusted_roots);
  }
  if (arguments.restore) specification.target = replication::for_restoring(std::move(specification.target));
  std::shared_ptr<replication::BundleDraft> draft;
  if (auto* bundle = std::get_if<replication::BundleAddress>(&specification.target)) {
    bundle->draft = draft =
        std::make_shared<replication::BundleDraft>(bundle->path, source.name, specification.since_seq);
  }
  if (source.remote && target.remote) specification.runner = host_name();

  ReplicationReport report(source.str(), target.str(),
                           {.live = arguments.live, .create = arguments.create, .json = arguments.json});
  const Progress progress = run_to_end(std::move(specification), report);
  if (!draft || draft->commit(progress.directions.front())) return report.finish(progress);
  const Exit status = report.finish(progress);
  complain(concat("The backup is not whole, so ", target.bundle, " was not written."));
  return status == Exit::partial ? Exit::failure : status;
}

/// `first` and `second` are the two databases.
std::vector<Option> options_for(ReplicateArguments& arguments, Option first, Option second) {
  return {
      first,
      second,
      {"--live", &arguments.live, "Go on copying changes as they happen, until Ctrl-C"},
      {"--create", &arguments.create, "Create the database to copy to, if it is missing"},
      {"--selector JSON", &arguments.selector, "Only documents that match this Mango selector"},
      {"--ids A,B", &arguments.ids, "Only these documents"},
      {"--lazy-attachments", &arguments.lazy_attachments,
       "Leave large attachments on the server, and fetch each when it is first opened"},
      {"--retry", &arguments.retry, "Send again what earlier runs were refused"},
      {"--keep-withdrawn", &arguments.keep_withdrawn, "Keep local documents that the user may no longer see"},
      {"--no-stream", &arguments.no_stream, "Use CouchDB's protocol with Coppice servers too"},
      json_option(arguments.json),
      trusted_roots_option(arguments.trusted_roots)};
}

}  // namespace

Command replicate_command() {
  const auto arguments = std::make_shared<ReplicateArguments>();
  std::vector<Option> options =
      options_for(*arguments, {"SOURCE", &arguments->source, "The database to copy from"},
                  {"TARGET", &arguments->target, "The database to copy to"});
  options.push_back({"--since SEQ", &arguments->since, "Only changes after this sequence, or this bundle"});
  options.push_back(
      {"--restore", &arguments->restore, "As a server admin, skip a Coppice target's validation functions"});
  return {
      .name = "replicate",
      .summary = "Copy one database's changes to another",
      .description =
          "Only what the target lacks is copied. Ctrl-C stops at a checkpoint, and the next run goes on from "
          "there.\n"
          "Copying to FILE.coppice makes a backup, which replaces that file only once it is whole. Copying "
          "from "
          "one restores it.",
      .options = std::move(options),
      .examples =
          {{"Take a local copy", "coppice replicate https://example.com/ledger data --create"},
           {"Back up", "coppice replicate https://example.com/ledger monday.coppice"},
           {"Back up what has changed",
            "coppice replicate data#ledger tuesday.coppice --since monday.coppice"},
           {"Restore", "coppice replicate monday.coppice data#ledger --create"},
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
