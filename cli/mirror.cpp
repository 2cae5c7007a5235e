#include <future>

#include "cli/commands.hpp"
#include "cli/database_argument.hpp"
#include "cli/interruption.hpp"
#include "cli/mirror_report.hpp"
#include "cli/remote_client.hpp"
#include "cli/terminal.hpp"
#include "database/folder.hpp"
#include "http/saved_config.hpp"
#include "support/scope_exit.hpp"

namespace coppice::cli {
namespace {

using IfMissing = OpenFolders::IfMissing;
using replication::Mirror;

struct MirrorArguments {
  std::string source;
  std::string target;
  bool live = false;
  bool take_over = false;
  bool jobs = false;
  bool deletes = false;
  std::vector<std::string> only;
  bool json = false;
  std::string trusted_roots;
};

/// A server's URL, or a data folder.
class Place {
 public:
  Place(const std::string& text, const std::string& trusted_roots, OpenFolders& folders,
        IfMissing if_missing) {
    if (!looks_like_url(text)) {
      if (is_bundle_path(text) || (text.find('#') != std::string::npos && !is_data_folder(text)))
        throw usage_error("A mirror is of a whole server or data folder. For one database, use `replicate`.");
      folder_ = &folders.open(text, if_missing);
      server_ = replication::local_server(*folder_);
      return;
    }
    // Any name will do, to make it a database's URL.
    const std::string name = "_users";
    replication::RemoteAddress root =
        *DatabaseArgument::parse(text + (text.ends_with('/') ? "" : "/") + name, trusted_roots).remote;
    root.url.resize(root.url.size() - name.size());
    url_ = root.url;
    send_ = sender_for(std::get<replication::RemoteAddress>(replication::for_restoring(root)),
                       replication::Tuning().connection_timeout);
    server_ = replication::remote_server(std::move(root), send_);
    if (!send_("GET", "", {})["couchdb"].exists())
      throw bad_request(concat(url_, " is not a server. For one database, use `replicate`."));
  }

  replication::Server& server() const { return *server_; }
  bool is_remote() const { return folder_ == nullptr; }
  bool is(const Place& other) const { return folder_ == other.folder_ && url_ == other.url_; }

  /// PouchDB names its checkpoints after this.
  std::string uuid() const {
    if (is_remote()) return send_("GET", "", {})["uuid"].string();
    return http::saved_config(folder_->engine()).text("couchdb", "uuid", folder_->engine().uuid());
  }

  void set_uuid(const std::string& uuid) const {
    if (is_remote()) {
      send_("PUT", "_node/_local/_config/couchdb/uuid", to_json(uuid).text());
    } else {
      http::saved_config(folder_->engine()).set("couchdb", "uuid", uuid);
    }
  }

 private:
  Folder* folder_ = nullptr;
  std::string url_;
  replication::SendRequest send_;
  std::unique_ptr<replication::Server> server_;
};

void run_to_end(Mirror& mirror) {
  std::atomic<bool> finished = false;
  std::future<void> outcome = std::async(std::launch::async, [&] {
    const ScopeExit announce([&] {
      finished = true;
      wake();
    });
    mirror.run();
  });
  for (ProgressLine progress("copied"); !finished;) {
    nap(ProgressLine::is_shown() ? std::optional(ProgressLine::redraw_interval) : std::nullopt);
    if (is_interrupted()) mirror.stop();
    const auto [written, fraction] = mirror.extent();
    fraction ? progress.show(written, fraction) : progress.show_state(written, "following the source");
  }
  outcome.get();
}

Exit run(const MirrorArguments& arguments) {
  catch_interruption();
  OpenFolders folders;
  const Place source(arguments.source, arguments.trusted_roots, folders, IfMissing::fail);
  const Place target(arguments.target, arguments.trusted_roots, folders, IfMissing::create);
  if (source.is(target)) throw usage_error("The source and the target are the same.");

  MirrorReport report(arguments.json ? MirrorReport::Form::json : MirrorReport::Form::lines);
  bool awaits_uuid = arguments.take_over;
  const auto take_over = [&](bool is_whole) {
    if (!awaits_uuid || !is_whole) return;
    const std::string uuid = source.uuid();
    if (uuid.empty()) throw not_found("The source has no uuid to take over.");
    if (target.uuid() != uuid) target.set_uuid(uuid);
    awaits_uuid = false;
    report.add_take_over(uuid);
  };
  Mirror mirror(source.server(), target.server(),
                {.live = arguments.live,
                 .with_jobs = arguments.jobs || arguments.take_over,
                 .deletes = arguments.deletes,
                 .only = arguments.only,
                 .runner = source.is_remote() && target.is_remote() ? host_name() : ""},
                {.on_database = std::bind_front(&MirrorReport::add, &report),
                 .on_refusal = std::bind_front(&MirrorReport::add_refusal, &report),
                 .on_sweep = take_over,
                 .on_retry = std::bind_front(&MirrorReport::warn_of_retry, &report)});
  run_to_end(mirror);
  if (awaits_uuid) complain("The copy is not whole, so the target keeps its own uuid.");
  return report.finish(is_interrupted() && (!arguments.live || awaits_uuid) ? Exit::interrupted
                                                                            : Exit::success);
}

}  // namespace

Command mirror_command() {
  const auto arguments = std::make_shared<MirrorArguments>();
  return {
      .name = "mirror",
      .summary = "Copy a whole server or data folder",
      .description =
          "Copies every database with its users, _security, _revs_limit and local documents, as a server "
          "admin "
          "on both sides. Either may be CouchDB. Run again, it copies what has changed.\n"
          "To replace a server, stop writes to it, mirror with --take-over, and send its address to the "
          "target. Clients then go on from their checkpoints.",
      .options = {{"SOURCE", &arguments->source, "A server's URL, or a data folder"},
                  {"TARGET", &arguments->target, "The same; a folder is created if it is missing"},
                  {"--live", &arguments->live, "Go on copying changes as they happen, until Ctrl-C"},
                  {"--take-over", &arguments->take_over, "Give the target the source's uuid, and its jobs"},
                  {"--jobs", &arguments->jobs, "Copy _replicator too, whose jobs the target will run"},
                  {"--delete", &arguments->deletes,
                   "Delete databases and local documents that the source lacks"},
                  {"--only A,B", &arguments->only, "Only these databases"},
                  json_option(arguments->json),
                  trusted_roots_option(arguments->trusted_roots)},
      .examples = {{"Move from CouchDB", "coppice mirror http://admin@localhost:5984 data --take-over"},
                   {"Keep a standby",
                    "coppice mirror https://example.com https://standby.example.com --live"}},
      .run = with_arguments(arguments, run)};
}

}  // namespace coppice::cli
