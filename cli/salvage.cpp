#include "database/salvage.hpp"

#include "cli/commands.hpp"
#include "cli/terminal.hpp"
#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

struct Arguments {
  std::string damaged;
  std::string copy;
  bool json = false;
};

void describe(const SalvageReport& report) {
  for (const std::string& file : report.damaged_files)
    print_line(concat("documents/", file, " is damaged. Some writes may be lost that cannot be listed."));
  for (const SalvagedDatabase& database : report.databases) {
    print_line(
        concat(database.name, ": saved ", counted(database.documents, "document"),
               database.lost.empty() ? "" : ", and lost " + counted(database.lost.size(), "revision")));
    for (const LostRevision& lost : database.lost)
      print_line(concat("  ", to_json(lost.id).text(), ' ', lost.rev.str(), ": ", lost.reason));
  }
}

Exit run(const Arguments& arguments) {
  SalvageReport report;
  {
    ProgressLine progress("documents");
    report = salvage(arguments.damaged, arguments.copy, [&](const SalvagedDatabase& database) {
      progress.show_state(database.documents, database.name);
    });
  }
  arguments.json ? print_json(to_json(report)) : describe(report);
  return report.is_whole() ? Exit::success : Exit::partial;
}

}  // namespace

Command salvage_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      .name = "salvage",
      .summary = "Copy what can be read of a damaged data folder into a new one",
      .description =
          "It changes no data in the damaged folder, which need not be able to open. The exit status is 3 if "
          "anything was lost.\n"
          "The new databases have no checkpoints, so the next sync with a peer, or a replication from a "
          "backup, brings back what that holds.",
      .options = {{"DAMAGED", &arguments->damaged, "A data folder that nothing has open"},
                  {"NEW", &arguments->copy, "The data folder to make"},
                  json_option(arguments->json)},
      .examples = {{"Save what is left", "coppice salvage data.damaged data"},
                   {"Then refill it from a peer",
                    "coppice replicate https://example.com/ledger data#ledger"}},
      .run = with_arguments(arguments, run)};
}

}  // namespace coppice::cli
