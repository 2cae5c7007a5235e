// `conflicts` and `resolve`.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/credentials.hpp"
#include "cli/data/databases.hpp"
#include "cli/formats/input.hpp"
#include "cli/formats/listing.hpp"
#include "cli/terminal.hpp"
#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

/// Enough of a revision to tell the sides apart, in a list where the whole would not fit.
constexpr size_t short_hash_digits = 8;

struct ConflictsArguments : CommonArguments {
  std::optional<std::string> id;
  std::optional<uint64_t> limit;
};

struct ResolveArguments : CommonArguments {
  std::string id;
  std::optional<std::string> keep;
  std::optional<std::string> with;
  bool edit = false;
  std::vector<std::string> revs;
};

std::vector<std::string> strings_in(JsonView array) {
  std::vector<std::string> strings;
  for (const JsonView element : array.elements()) strings.push_back(element.string());
  return strings;
}

std::string joined(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) text += concat(text.empty() ? "" : separator, item);
  return text;
}

std::string why_unmerged(JsonView conflict) {
  const std::string reason = conflict["reason"].string();
  if (reason == "clash") return "both changed " + joined(strings_in(conflict["fields"]), ", ");
  if (reason == "refused") return "the merge was refused: " + conflict["message"].string();
  if (reason == "missing_base" || reason == "missing_history") return "their common ancestor is not here";
  return reason == "pending" ? "about to be merged" : "no merge rule";
}

Json table_row(JsonView summary) {
  std::vector<std::string> revs = strings_in(summary["revs"]);
  for (std::string& rev : revs) rev = rev.substr(0, rev.find('-') + 1 + short_hash_digits);
  return json_object(
      {{"id", summary["id"]}, {"sides", joined(revs, " ")}, {"unmerged", why_unmerged(summary)}});
}

void list(AnyDatabase& database, const ConflictsArguments& arguments) {
  Listing listing({.format = arguments.json ? ListingFormat::json : ListingFormat::table, .member = "rows"});
  database.list_conflicts([&](JsonView summary) {
    if (listing.size() == arguments.limit) return false;
    arguments.json ? listing.add(summary) : listing.add(table_row(summary).view());
    return true;
  });
  listing.finish();
  if (!arguments.json && listing.size() == 0 && arguments.limit != 0) print_line("No conflicts.");
}

/// Values are JSON, and whole, so that no difference is hidden.
void show_sides(JsonView conflict) {
  const std::vector<std::string> revs = strings_in(conflict["revs"]);
  const bool has_ancestor = conflict["ancestor"].is_object();
  print_line(concat(conflict["id"].text(), " has ", revs.size(), " sides (", why_unmerged(conflict), ')'));
  std::vector<std::string> labels;
  size_t width = std::string_view("ancestor").size();
  for (const std::string& rev : revs) {
    labels.push_back(labels.empty() ? rev + " (winner)" : rev);
    width = std::max(width, labels.back().size());
  }
  const auto show = [&](const std::string& label, JsonView value) {
    print_line(concat("  ", label, std::string(width + 2 - label.size(), ' '),
                      value.exists() ? value.text() : "(absent)"));
  };
  for (const JsonView difference : conflict["differences"].elements()) {
    print("\n");
    print_line(difference["field"].string());
    if (has_ancestor) show("ancestor", difference["ancestor"]);
    for (size_t side = 0; side < revs.size(); ++side) show(labels[side], difference["sides"][revs[side]]);
  }
  if (conflict["differences"].elements().empty())
    print_line(concat("They have the same content: ", joined(labels, ", ")));
}

Exit conflicts(const ConflictsArguments& arguments) {
  Databases databases(arguments, Databases::Use::reading);
  const std::unique_ptr<AnyDatabase> database = databases.open();
  if (!arguments.id) {
    list(*database, arguments);
    return Exit::success;
  }
  const Json conflict = about_document(*arguments.id, [&] { return database->conflict(*arguments.id); });
  arguments.json ? print_json(conflict) : show_sides(conflict);
  return Exit::success;
}

/// `name` is "winner", a revision, or the start of only one.
std::string side_named(const std::string& name, const std::vector<std::string>& revs) {
  if (name == "winner") return revs.at(0);
  std::vector<std::string> matches;
  for (const std::string& rev : revs) {
    if (rev == name) return rev;
    // A bare number might be meant as a side's place.
    if (rev.starts_with(name) && name.find('-') != std::string::npos) matches.push_back(rev);
  }
  if (matches.size() == 1) return matches.front();
  throw Error("conflict",
              concat('`', name, "` does not name one of the sides, which are now ", joined(revs, ", "), '.'));
}

void run_editor(const std::string& path) {
  std::string editor = from_environment("VISUAL");
  if (editor.empty()) editor = from_environment("EDITOR");
  // As in git, the variable may hold arguments. The path is passed apart from it.
  const std::string script = concat(editor.empty() ? "vi" : editor, R"( "$1")");
  const char* const words[] = {"sh", "-c", script.c_str(), "sh", path.c_str(), nullptr};
  pid_t child = 0;
  const int code = ::posix_spawn(&child, "/bin/sh", nullptr, nullptr, const_cast<char**>(words), environ);
  if (code != 0) throw_io_error("start the editor", code);
  int status = 0;
  if (::waitpid(child, &status, 0) < 0 || status != 0)
    throw bad_request("The editor failed, so nothing was resolved.");
}

/// The file outlives any failure after the editor has ended, so that nobody's work is lost.
Json resolve_in_editor(JsonView conflict, FunctionRef<Json(JsonView content)> save) {
  TemporaryPath draft(temporary_folder());
  const std::string path = draft.str() + ".json";
  File::create(draft.str()).append(indented(*conflict["sides"].elements().begin()) + '\n');
  draft.move_to(path);
  try {
    run_editor(path);
    Json saved = save(Json::parse(read_object_argument(path)));
    ::unlink(path.c_str());
    return saved;
  } catch (const Error& error) {
    throw Error(error.name(), concat(error.what(), " The text is in ", path, ", for --with."));
  }
}

Exit resolve(const ResolveArguments& arguments) {
  if (arguments.keep.has_value() + arguments.with.has_value() + arguments.edit != 1)
    throw usage_error("Give one of --keep, --with and --edit.");
  const Json given = arguments.with ? Json::parse(read_object_argument(*arguments.with)) : Json();
  Databases databases(arguments);
  const std::unique_ptr<AnyDatabase> database = databases.open();
  const Json conflict = about_document(arguments.id, [&] { return database->conflict(arguments.id); });
  const std::vector<std::string> sides = strings_in(conflict["revs"]);
  std::vector<std::string> seen;
  for (const std::string& name : arguments.revs) seen.push_back(side_named(name, sides));

  const auto save = [&](std::string_view field, JsonView choice) {
    return about_document(arguments.id, [&] {
      const RevId rev = database->resolve(
          arguments.id, json_object({{"revs", seen.empty() ? sides : seen}, {field, choice}}));
      return json_object({{"ok", true}, {"id", arguments.id}, {"rev", rev}});
    });
  };
  const Json result =
      arguments.keep   ? save("pick", to_json(side_named(*arguments.keep, sides)))
      : arguments.with ? save("doc", given)
                       : resolve_in_editor(conflict, [&](JsonView content) { return save("doc", content); });
  arguments.json ? print_json(result) : print_line(concat(arguments.id, ' ', result["rev"].string()));
  return Exit::success;
}

}  // namespace

Command conflicts_command() {
  const auto arguments = std::make_shared<ConflictsArguments>();
  return {.name = "conflicts",
          .summary = "List the documents in conflict, or compare one's sides",
          .description =
              "With an ID, each field that differs is shown for every side, and for their common ancestor.",
          .options = arguments->around({
              {"[ID]", &arguments->id, "The document whose sides to show"},
              {"--limit N", &arguments->limit, "List at most this many"},
          }),
          .examples = {{"List them", "coppice conflicts data#hotel"},
                       {"Look at one", "coppice conflicts data#hotel room-12"}},
          .run = with_arguments(arguments, conflicts)};
}

Command resolve_command() {
  const auto arguments = std::make_shared<ResolveArguments>();
  return {
      .name = "resolve",
      .summary = "End a conflict, with one side or an edited result",
      .description =
          "The choice becomes a new revision, and the other sides are closed. It replicates like any edit.",
      .options = arguments->around({
          {"ID", &arguments->id, "The document in conflict"},
          {"--keep REV", &arguments->keep,
           "Keep this side: `winner`, a revision, or its start, such as 2-7f"},
          {"--with FILE", &arguments->with,
           "Save this instead: a file, a JSON object, or - for standard input"},
          {"--edit", &arguments->edit, "Edit the winner in $VISUAL or $EDITOR, and save that"},
          {"--revs A,B", &arguments->revs,
           "The sides that you chose among; it fails if there are others now"},
      }),
      .examples = {{"Keep one side", "coppice resolve data#hotel room-12 --keep 2-7f"},
                   {"Write the result",
                    R"(coppice resolve data#hotel room-12 --with '{"guests": ["A", "B"]}')"}},
      .run = with_arguments(arguments, resolve)};
}

}  // namespace coppice::cli
