// `check` and `compact`.
#include <algorithm>

#include "cli/commands.hpp"
#include "cli/data/databases.hpp"
#include "cli/interruption.hpp"
#include "cli/terminal.hpp"
#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

uint64_t count_in(JsonView value) { return parse_integer(value.text()).value_or(0); }

Json with_name(const AnyDatabase& database, JsonView result) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("database", database.name());
  for (const JsonMember& member : result.members()) writer.field(member);
  writer.end_object();
  return Json::trusted(std::move(text));
}

/// Does `work` on each database, and prints its result, in words by `describe`, or with the others as JSON.
Exit for_each_database(const CommonArguments& arguments, Databases::Use use, Json (*work)(AnyDatabase&),
                       void (*describe)(JsonView)) {
  std::vector<Json> results;
  Databases(arguments, use).open_each([&](AnyDatabase& database) {
    results.push_back(with_name(database, work(database)));
    if (!arguments.json) describe(results.back());
  });
  const bool is_ok =
      std::all_of(results.begin(), results.end(), [](const Json& result) { return result["ok"].is_true(); });
  if (arguments.json) print_json(json_object({{"ok", is_ok}, {"databases", results}}));
  return is_ok ? Exit::success : Exit::failure;
}

Json check_one(AnyDatabase& database) {
  ProgressLine progress("checking");
  return database.check(progress);
}

void describe_check(JsonView report) {
  const uint64_t faults = count_in(report["fault_count"]);
  const uint64_t indexes = count_in(report["indexes"]);
  print_line(concat(report["database"].string(), ": ", faults == 0 ? "no faults" : counted(faults, "fault"),
                    " in ", counted(count_in(report["documents"]), "document"), ", ",
                    counted(count_in(report["attachments"]), "attachment"), " and ", indexes,
                    indexes == 1 ? " index" : " indexes",
                    report["from_outside"].is_true() ? ", as far as can be seen from outside" : ""));
  if (const uint64_t elsewhere = count_in(report["attachments_elsewhere"]); elsewhere > 0)
    print_line(concat("  ", counted(elsewhere, "attachment"), " left on the server"));
  for (const JsonView fault : report["faults"].elements()) {
    print_line(concat("  ", fault["part"].string(), fault["id"].exists() ? " " : "", fault["id"].text(), ": ",
                      fault["problem"].string()));
  }
  if (faults > report["faults"].size())
    print_line(concat("  and ", grouped(faults - report["faults"].size()), " more"));
}

Json compact_one(AnyDatabase& database) {
  const uint64_t before = count_in(database.info()["sizes"]["file"]);
  ProgressLine progress("compacting");
  database.start_compaction();
  for (std::chrono::milliseconds pause{2}; database.is_compacting();
       pause = std::min(2 * pause, ProgressLine::redraw_interval)) {
    progress.show_uncounted({});
    nap(pause);
    throw_if_interrupted();
  }
  return json_object(
      {{"ok", true}, {"bytes_before", before}, {"bytes_after", count_in(database.info()["sizes"]["file"])}});
}

void describe_compaction(JsonView result) {
  print_line(concat(result["database"].string(), ": compacted from ",
                    size_text(count_in(result["bytes_before"])), " to ",
                    size_text(count_in(result["bytes_after"]))));
}

Exit check(const CommonArguments& arguments) {
  return for_each_database(arguments, Databases::Use::reading, check_one, describe_check);
}

Exit compact(const CommonArguments& arguments) {
  catch_interruption();
  return for_each_database(arguments, Databases::Use::changing, compact_one, describe_compaction);
}

}  // namespace

Command check_command() {
  const auto arguments = std::make_shared<CommonArguments>();
  return {
      .name = "check",
      .summary = "Verify a database, and say what is wrong",
      .description =
          "It verifies revision trees, bodies, change rows, counts, the index of conflicts, view indexes and "
          "attachments, and repairs nothing. The exit status is 1 if there is a fault. A plain DIR means all "
          "its "
          "databases.\n"
          "On CouchDB it verifies what a client can: that everything can be read, and that the counts agree.",
      .options = arguments->around({}),
      .examples = {{"Check a whole folder", "coppice check data"},
                   {"Check a database that is being served", "coppice check http://127.0.0.1:5984/ledger"}},
      .run = with_arguments(arguments, check)};
}

Command compact_command() {
  const auto arguments = std::make_shared<CommonArguments>();
  return {.name = "compact",
          .summary = "Give back the disk space of old revisions",
          .description =
              "It compacts the documents and their indexes, and waits for the end. No leaf is lost, "
              "conflicts and "
              "deletions included. A plain DIR means all its databases.",
          .options = arguments->around({}),
          .examples = {{"Compact one database", "coppice compact data#ledger"}},
          .run = with_arguments(arguments, compact)};
}

}  // namespace coppice::cli
