// Reading the conflict inbox.
#include "database/conflicts.hpp"

#include <array>

#include "database/access/share.hpp"
#include "database/merge/differences.hpp"
#include "database/merge/merge_checks.hpp"
#include "support/json_writer.hpp"

namespace coppice {
namespace {

/// In the order of Obstacle::Reason.
constexpr std::array<std::string_view, 6> reason_names = {"pending",      "no_rule",         "clash",
                                                          "missing_base", "missing_history", "refused"};

ConflictSummary summarise(std::string id, DocumentMerge& merge, MergeChecks& checks) {
  ConflictSummary summary{.id = std::move(id)};
  const std::vector<NodeIndex> leaves = merge.live_leaves();
  for (const NodeIndex leaf : leaves) summary.revs.push_back(merge.revision(leaf).id);
  summary.obstacle = checks.try_pair(merge, leaves[0], leaves[1]).obstacle.value_or(Obstacle());
  return summary;
}

std::optional<Document> common_ancestor(DocumentMerge& merge, std::span<const NodeIndex> leaves) {
  std::vector<NodeIndex> common{leaves.front()};
  for (const NodeIndex leaf : leaves.subspan(1)) {
    common = merge.graph().compare(common, leaf).bases;
    if (common.empty()) return std::nullopt;
  }
  if (merge.revision(common.front()).body == 0) return std::nullopt;
  return merge.document(common.front());
}

/// Sets the page's total, and gives the ids of up to `limit` conflicts that the member may read.
std::vector<std::string> conflicts_in(const Share& share, std::string_view start, size_t limit,
                                      ConflictPage& page) {
  std::vector<std::string> ids;
  page.total = 0;
  for (const Share::Entry& entry : share.live) {
    if (!entry.in_conflict) continue;
    ++page.total;
    if (entry.id >= start && ids.size() < limit) ids.push_back(entry.id);
  }
  return ids;
}

void write_summary_fields(JsonWriter& writer, const ConflictSummary& summary) {
  const Obstacle& obstacle = summary.obstacle;
  writer.field("id", summary.id).field("revs", summary.revs);
  writer.field("reason", reason_names[static_cast<size_t>(obstacle.reason)]);
  if (!obstacle.fields.empty()) writer.field("fields", obstacle.fields);
  if (!obstacle.missing.empty()) writer.field("missing", obstacle.missing);
  if (!obstacle.message.empty()) writer.field("message", obstacle.message);
}

void write_difference(JsonWriter& writer, const FieldDifference& difference, std::span<const RevId> revs) {
  writer.begin_object().field("field", difference.field);
  if (difference.ancestor.exists()) writer.field("ancestor", difference.ancestor.view());
  writer.key("sides").begin_object();
  for (size_t side = 0; side < revs.size(); ++side) {
    if (difference.sides[side].exists()) writer.field(revs[side].str(), difference.sides[side].view());
  }
  writer.end_object().end_object();
}

}  // namespace

void ConflictSummary::write_json(JsonWriter& writer) const {
  write_summary_fields(writer.begin_object(), *this);
  writer.end_object();
}

void ConflictPage::write_json(JsonWriter& writer) const {
  writer.begin_object().field("total_rows", total).field("rows", rows);
  if (next) writer.field("next", *next);
  writer.end_object();
}

void Conflict::write_json(JsonWriter& writer) const {
  write_summary_fields(writer.begin_object(), summary);
  writer.key("sides").begin_array();
  for (const Document& side : sides) append_document(writer.next_value(), side);
  writer.end_array().field("ancestor", (ancestor ? document_json(*ancestor) : Json()).view());
  writer.key("differences").begin_array();
  for (const FieldDifference& difference : differences) write_difference(writer, difference, summary.revs);
  writer.end_array().end_object();
}

ConflictPage list_conflicts(const Database& database, std::string_view start, size_t limit) {
  database.require_listing();
  if (limit > max_conflict_page)
    throw bad_request(concat("`limit` must be at most ", max_conflict_page, '.'));
  const std::shared_ptr<const MergeRules> rules = database.merge_rules();
  const std::optional<MemberView> member = MemberView::open(database);
  const DocumentReader reader = member ? member->reader() : database.store().read();
  ConflictPage page{.total = reader.state().conflict_count};
  std::vector<std::string> ids = member ? conflicts_in(*member->share(), start, limit + 1, page)
                                        : reader.conflicted_ids({.begin = std::string(start)}, limit + 1);
  if (ids.size() > limit) {
    page.next = std::move(ids.back());
    ids.pop_back();
  }

  MergeChecks checks(database);
  auto records =
      ReadFilter(database, reader).records(reader, std::vector<std::string_view>(ids.begin(), ids.end()));
  for (size_t index = 0; index < ids.size(); ++index) {
    if (!records[index] || !records[index]->tree.has_conflict())
      throw corruption(concat("The index of conflicts names ", ids[index], ", which has none."));
    DocumentMerge merge(reader, *rules, ids[index], std::move(records[index]->tree));
    page.rows.push_back(summarise(std::move(ids[index]), merge, checks));
  }
  return page;
}

Conflict read_conflict(const Database& database, std::string_view id) {
  database.require_listing();
  const std::shared_ptr<const MergeRules> rules = database.merge_rules();
  const DocumentReader reader = database.store().read();
  std::optional<DocumentRecord> record = ReadFilter(database).record(reader, id);
  if (!record) throw not_found("missing");
  if (!record->tree.has_conflict())
    throw not_found(record->tree.winner().deleted ? "deleted" : "no_conflict");

  DocumentMerge merge(reader, *rules, std::string(id), std::move(record->tree));
  MergeChecks checks(database);
  Conflict conflict{.summary = summarise(std::string(id), merge, checks)};
  const std::vector<NodeIndex> leaves = merge.live_leaves();
  std::vector<RevisionRef> sides;
  for (const NodeIndex leaf : leaves) sides.push_back({id, merge.revision(leaf)});
  conflict.sides = reader.load(sides);
  conflict.ancestor = common_ancestor(merge, leaves);
  conflict.differences =
      differences_between(conflict.ancestor ? &*conflict.ancestor : nullptr, conflict.sides);
  return conflict;
}

}  // namespace coppice
