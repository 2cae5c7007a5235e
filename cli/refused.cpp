// `refused` and `rejected`: the two ends of a refusal.
#include "cli/commands.hpp"
#include "cli/data/databases.hpp"
#include "cli/terminal.hpp"
#include "replicator/protocol/refused_list.hpp"
#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

std::string describe(JsonView row) {
  const std::string verdict =
      row["ok"].is_true() ? "replayed" : concat(row["error"].string(), ": ", row["reason"].string());
  return concat(row["id"].text(), ' ', row["rev"].string(), "  ", verdict);
}

Exit refused(const CommonArguments& arguments) {
  Databases databases(arguments);
  std::vector<Json> replications;
  databases.open()->read_local([&](const Document& checkpoint) {
    const auto list = replication::RefusedList::of(JsonView::trusted(checkpoint.body));
    if (list.empty()) return;
    replications.push_back(json_object(
        {{"checkpoint", checkpoint.id}, {"refused", list.rows()}, {"refused_unlisted", list.unlisted()}}));
    if (arguments.json) return;
    for (const JsonView row : replications.back()["refused"].elements()) print_line(describe(row));
    if (list.unlisted() > 0) print_line(concat("and ", grouped(list.unlisted()), " more"));
  });
  if (arguments.json) print_json(json_object({{"ok", replications.empty()}, {"replications", replications}}));
  return replications.empty() ? Exit::success : Exit::partial;
}

struct RejectedArguments {
  CommonArguments common;
  std::optional<std::string> user;
  std::optional<std::string> id;
  bool replay = false;
  bool as_user = false;
  bool discard = false;
};

Json replay_request(const RejectedQuery& query, bool as_user) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("as", as_user ? "user" : "admin").field("after", query.after);
  if (query.user) writer.field("user", *query.user);
  if (query.id) writer.field("id", *query.id);
  writer.end_object();
  return Json::trusted(std::move(text));
}

Exit rejected(const RejectedArguments& arguments) {
  if (arguments.replay && arguments.discard) throw usage_error("Give --replay or --discard, not both.");
  if (arguments.as_user && !arguments.replay) throw usage_error("--as-user goes with --replay.");
  Databases databases(arguments.common);
  const std::unique_ptr<AnyDatabase> database = databases.open();
  RejectedQuery query{.user = arguments.user, .id = arguments.id};
  if (arguments.discard) {
    const uint64_t count = database->discard_rejected(query);
    arguments.common.json ? print_json(json_object({{"ok", true}, {"discarded", count}}))
                          : print_line(counted(count, "revision") + " discarded");
    return Exit::success;
  }
  bool some_failed = false;
  do {
    const Json page = arguments.replay
                          ? database->replay_rejected(replay_request(query, arguments.as_user))
                          : database->list_rejected(query, {.include_docs = arguments.common.json});
    for (const JsonView row : page[arguments.replay ? "results" : "rows"].elements()) {
      some_failed = some_failed || (arguments.replay && !row["ok"].is_true());
      const std::string sender =
          arguments.replay ? "" : concat(row["time"].string(), ' ', row["user"].text(), ' ');
      arguments.common.json ? print_json(row) : print_line(sender + describe(row));
    }
    query.after = page["next"].string();
  } while (!query.after.empty());
  return some_failed ? Exit::partial : Exit::success;
}

}  // namespace

Command refused_command() {
  const auto arguments = std::make_shared<CommonArguments>();
  return {.name = "refused",
          .summary = "List the revisions that a database's replications were refused",
          .description =
              "It reads the checkpoints in DB, so a local one needs no network. The exit status is 3 if "
              "there are "
              "any. `sync --retry` sends them again.",
          .options = arguments->around({}),
          .examples = {{"See what has not reached the server", "coppice refused data#cases"}},
          .run = with_arguments(arguments, refused)};
}

Command rejected_command() {
  const auto arguments = std::make_shared<RejectedArguments>();
  return {
      .name = "rejected",
      .summary = "List, replay or discard the revisions that a database refused its members",
      .description = "It is for admins. With --json it prints one line for each revision, with its document.",
      .options = arguments->common.around(
          {{"--user NAME", &arguments->user, "Only those that this user sent"},
           {"--id ID", &arguments->id, "Only those of this document"},
           {"--replay", &arguments->replay, "Write them again, as yourself"},
           {"--as-user", &arguments->as_user, "Replay with the name and roles that the sender had"},
           {"--discard", &arguments->discard, "Forget them"}}),
      .examples = {{"Take in what one user was refused",
                    "coppice rejected https://admin@example.com/cases --user nurse --replay"}},
      .run = with_arguments(arguments, rejected)};
}

}  // namespace coppice::cli
