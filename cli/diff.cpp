#include "cli/commands.hpp"
#include "cli/database_argument.hpp"
#include "cli/remote_client.hpp"
#include "cli/terminal.hpp"
#include "database/folder.hpp"
#include "replicator/compare/compare.hpp"

namespace coppice::cli {
namespace {

using replication::Comparison;
using replication::Difference;

constexpr size_t output_buffer_bytes = size_t{64} << 10;

struct DiffArguments {
  std::string first;
  std::string second;
  bool json = false;
  std::string trusted_roots;
};

replication::Comparand open_side(const DatabaseArgument& database, OpenFolders& folders) {
  if (database.is_bundle()) return replication::BundleAddress{database.bundle};
  if (!database.remote) {
    Folder& folder = folders.open(database.folder, OpenFolders::IfMissing::fail, database.name);
    const std::optional<Database> found = folder.find(database.name);
    if (!found) throw no_database_at(database.str());
    return replication::local_replica(*found);
  }
  return replication::remote_replica(sender_for(*database.remote));
}

/// The lines, or the JSON, that tell of the differences as they are found.
class DiffReport {
 public:
  DiffReport(std::array<std::string, 2> names, bool as_json) : names_(std::move(names)), as_json_(as_json) {
    if (as_json_) writer_.begin_object().key("differences").begin_array();
  }

  void add(const Difference& difference) {
    if (as_json_) {
      const Json row =
          json_object({{"id", difference.id}, {"a", difference.leaves[0]}, {"b", difference.leaves[1]}});
      writer_.next_value() += printable(row.text());
    } else {
      text_ += printable(concat(to_json(difference.id).text(), ": ", describe(difference))) + '\n';
    }
    if (text_.size() >= output_buffer_bytes) print(std::exchange(text_, {}));
  }

  void finish(const Comparison& comparison) {
    const bool same = comparison.differences == 0;
    if (as_json_) {
      writer_.end_array().field("same", same).field("different", comparison.differences);
      writer_.field("documents_in_a", comparison.documents[0]);
      writer_.field("documents_in_b", comparison.documents[1]).end_object();
    } else if (same) {
      text_ +=
          concat("The same leaves on both sides, in ", counted(comparison.documents[0], "document"), '.');
    }
    print(as_json_ || same ? text_ + '\n' : text_);
    if (!as_json_ && !same) complain(counted(comparison.differences, "document") + " with different leaves");
  }

 private:
  std::string describe(const Difference& difference) const {
    const auto& [first, second] = difference.leaves;
    if (first.empty() || second.empty()) return "only in " + names_[first.empty() ? 1 : 0];
    return concat(revs_text(first), " in ", names_[0], ", but ", revs_text(second), " in ", names_[1]);
  }

  static std::string revs_text(const std::vector<RevId>& revs) {
    std::string text;
    for (const RevId& rev : revs) text += concat(text.empty() ? "" : " ", rev.str());
    return text;
  }

  std::array<std::string, 2> names_;
  bool as_json_;
  std::string text_;
  JsonWriter writer_{text_};
};

Exit run(const DiffArguments& arguments) {
  DatabaseArgument first = DatabaseArgument::parse(arguments.first, arguments.trusted_roots);
  DatabaseArgument second = DatabaseArgument::parse(arguments.second, arguments.trusted_roots);
  OpenFolders folders;
  if (second.is_bundle()) second.read_bundle_name();
  fill_in_names(first, second, folders);
  const std::array sides = {open_side(first, folders), open_side(second, folders)};

  DiffReport report({first.str(), second.str()}, arguments.json);
  ProgressLine progress("read");
  const Comparison comparison =
      replication::compare(sides, replication::temporary_folder(),
                           {.on_difference = [&](const Difference& difference) { report.add(difference); },
                            .on_progress =
                                [&](uint64_t read, std::optional<uint64_t> total) {
                                  total ? progress.show(read, fraction_of(read, total))
                                        : progress.show_state(0, "comparing digests");
                                }});
  report.finish(comparison);
  return comparison.differences == 0 ? Exit::success : Exit::failure;
}

}  // namespace

Command diff_command() {
  const auto arguments = std::make_shared<DiffArguments>();
  return {.name = "diff",
          .summary = "Prove that two databases hold the same leaves, or list the documents that differ",
          .description =
              "Conflicts and deletions count. The exit status is 0 if nothing differs, and else 1.\n"
              "Either side may be a bundle. Coppice servers compare digests, and send little else.",
          .options = {{"A", &arguments->first, "One database"},
                      {"B", &arguments->second, "The other"},
                      json_option(arguments->json),
                      trusted_roots_option(arguments->trusted_roots)},
          .examples = {{"Check a replica", "coppice diff data#ledger https://example.com/ledger"},
                       {"See what has changed since a backup", "coppice diff monday.coppice data#ledger"}},
          .run = with_arguments(arguments, run)};
}

}  // namespace coppice::cli
