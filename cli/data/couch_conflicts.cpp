#include "cli/data/couch_conflicts.hpp"

#include <algorithm>
#include <set>

#include "database/merge/differences.hpp"
#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

constexpr size_t ids_per_request = 500;

ConflictSummary summary_of(std::string id, std::vector<RevId> revs) {
  return {std::move(id), std::move(revs), {.reason = Obstacle::Reason::no_rule}};
}

/// With their histories, the winner first. Throws as read_conflict does.
std::vector<Document> read_sides(RemoteDatabase& database, const std::string& id) {
  const Json leaves = database.client().get(replication::document_path(id) + "?open_revs=all&revs=true");
  std::vector<Document> sides;
  for (const JsonView leaf : leaves.view().elements()) {
    if (leaf["ok"].is_object() && !leaf["ok"]["_deleted"].is_true())
      sides.push_back(parse_document(leaf["ok"]));
  }
  if (sides.size() < 2) throw not_found(sides.empty() ? "deleted" : "no_conflict");
  std::sort(sides.begin(), sides.end(),
            [](const Document& one, const Document& other) { return one.rev() > other.rev(); });
  return sides;
}

std::vector<RevId> revs_of(const std::vector<Document>& sides) {
  std::vector<RevId> revs;
  for (const Document& side : sides) revs.push_back(side.rev());
  return revs;
}

std::optional<Document> common_ancestor(RemoteDatabase& database, const std::vector<Document>& sides) {
  const std::vector<RevId>& history = sides.front().revs;
  const auto shared = std::find_if(history.begin(), history.end(), [&](const RevId& rev) {
    return std::all_of(sides.begin(), sides.end(), [&](const Document& side) {
      const uint64_t depth = side.rev().generation() - rev.generation();
      return depth < side.revs.size() && side.revs[depth] == rev;
    });
  });
  if (shared == history.end()) return std::nullopt;
  try {
    return parse_document(database.get(sides.front().id, *shared, {}));
  } catch (const Error& error) {
    if (error.name() != "not_found") throw;
    return std::nullopt;
  }
}

/// The winner's attachments stay stubs. Those of another side are not its ancestors', so they are sent again.
void take_attachment(RemoteDatabase& database, const std::vector<Document>& sides, Attachment& stub) {
  for (const Document& side : sides) {
    for (const Attachment& stored : side.attachments) {
      if (stored.name != stub.name || (!stub.digest.empty() && stored.digest != stub.digest)) continue;
      stub = stored;
      if (&side != &sides.front()) stub.content = database.attachment(side, stored);
      return;
    }
  }
  throw Error("missing_stub", concat("Invalid attachment stub in ", sides.front().id, " for ", stub.name));
}

Document chosen_content(const Resolution& resolution, const std::vector<Document>& sides) {
  if (resolution.pick.empty()) {
    if (resolution.content.id.empty() || resolution.content.id == sides.front().id) return resolution.content;
    throw bad_request("The `_id` of `doc` is another document's.");
  }
  for (const Document& side : sides) {
    if (side.rev() == resolution.pick) return side;
  }
  throw bad_request("`pick` must be one of `revs`.");
}

}  // namespace

void list_couch_conflicts(RemoteDatabase& database, FunctionRef<bool(JsonView)> visit) {
  // The feed does not say which leaves are deleted.
  std::set<std::string> branched;
  database.read_changes([&](JsonView rows) {
    for (const JsonView row : rows.elements()) {
      if (row["changes"].size() > 1 && !row["deleted"].is_true()) branched.insert(row["id"].string());
    }
  });
  for (bool wanted = true; wanted && !branched.empty();) {
    std::vector<std::string> ids;
    while (ids.size() < ids_per_request && !branched.empty())
      ids.push_back(branched.extract(branched.begin()).value());
    database.read_rows("/_all_docs?include_docs=true&conflicts=true", json_object({{"keys", ids}}),
                       [&](JsonView row) {
                         const JsonView losers = row["doc"]["_conflicts"];
                         if (!wanted || !losers.exists()) return;
                         std::vector<RevId> revs{RevId::parse(row["doc"]["_rev"].string())};
                         for (const JsonView rev : losers.elements())
                           revs.push_back(RevId::parse(rev.string()));
                         wanted = visit(to_json(summary_of(row["id"].string(), std::move(revs))));
                       });
  }
}

Json couch_conflict(RemoteDatabase& database, const std::string& id) {
  Conflict conflict{.sides = read_sides(database, id)};
  conflict.summary = summary_of(id, revs_of(conflict.sides));
  conflict.ancestor = common_ancestor(database, conflict.sides);
  conflict.differences =
      differences_between(conflict.ancestor ? &*conflict.ancestor : nullptr, conflict.sides);
  return to_json(conflict);
}

RevId resolve_couch_conflict(RemoteDatabase& database, const std::string& id, JsonView json) {
  Resolution resolution = Resolution::parse(json);
  const std::vector<Document> sides = read_sides(database, id);
  std::sort(resolution.revs.begin(), resolution.revs.end(), std::greater());
  if (resolution.revs != revs_of(sides)) throw update_conflict();

  Document choice = chosen_content(resolution, sides);
  choice.id = id;
  choice.revs = {sides.front().rev()};
  for (Attachment& attachment : choice.attachments) {
    if (!attachment.content) take_attachment(database, sides, attachment);
  }
  const RevId rev = database.put(std::move(choice)).rev;

  // A tombstone keeps its side's fields, so that it passes the filters that the side passed.
  std::vector<Document> tombstones;
  for (const Document& side : std::span(sides).subspan(1))
    tombstones.push_back({.id = id, .revs = {side.rev()}, .deleted = true, .body = side.body});
  for (const WriteResult& result : database.write(tombstones, WriteMode::edit)) {
    if (!result.error) continue;
    throw Error("still_in_conflict",
                concat("The choice is saved as ", rev.str(),
                       ", but another side could not be closed: ", result.error->reason()));
  }
  return rev;
}

}  // namespace coppice::cli
