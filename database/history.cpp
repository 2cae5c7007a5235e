#include "database/history.hpp"

#include <algorithm>
#include <array>

#include "database/merge/graph.hpp"
#include "database/read_filter.hpp"
#include "support/json_writer.hpp"

namespace coppice {
namespace {

/// In the order of Defeat.
constexpr std::array<std::string_view, 3> defeat_names = {"deleted", "generation", "hash"};

Defeat defeat_of(const Revision& loser, const Revision& winner) {
  if (loser.deleted != winner.deleted) return Defeat::deleted;
  return loser.id.generation() != winner.id.generation() ? Defeat::generation : Defeat::hash;
}

/// Asks the one path by which documents are read, so that a tree is hidden wherever its document is.
void require_readable(const Database& database, std::string_view id) {
  const RevisionRequest leaves{.id = std::string(id), .which = RevisionRequest::Which::all_leaves};
  database.read({&leaves, 1}, {}, [](size_t /*index*/, std::span<ReadResult> results) {
    if (results.front().missing) throw not_found("missing");
    return false;
  });
}

std::vector<NodeIndex> leaves_then_ancestors(const RevTree& tree) {
  const std::span<const RevTree::Node> nodes = tree.nodes();
  std::vector<NodeIndex> order = tree.ranked_leaves();
  const auto leaf_count = static_cast<ptrdiff_t>(order.size());
  for (NodeIndex node = 0; node < nodes.size(); ++node) {
    if (!nodes[node].leaf) order.push_back(node);
  }
  std::sort(order.begin() + leaf_count, order.end(), [&](NodeIndex one, NodeIndex other) {
    return nodes[one].revision.id > nodes[other].revision.id;
  });
  return order;
}

}  // namespace

void HistoryEntry::write_json(JsonWriter& writer) const {
  writer.begin_object().field("rev", revision.id);
  if (!parent.empty()) writer.field("parent", parent);
  writer.field("available", revision.body != 0);
  if (is_leaf) writer.field("leaf", true);
  // A history that was replicated does not say which ancestors were tombstones, but our own ids do.
  if (revision.deleted || kind == RevisionKind::tombstone) writer.field("deleted", true);
  if (kind == RevisionKind::merge) writer.field("merge", true);
  if (!merged.empty()) writer.field("merged", merged);
  if (defeat) writer.field("loses_by", defeat_names[static_cast<size_t>(*defeat)]);
  writer.end_object();
}

void History::write_json(JsonWriter& writer) const {
  const bool has_rival = entries.size() > 1 && entries[1].defeat;
  writer.begin_object().field("id", id).field("winner", entries.front().revision.id);
  writer.field("reason", has_rival ? defeat_names[static_cast<size_t>(*entries[1].defeat)] : "only_leaf");
  writer.field("revisions", entries).end_object();
}

History read_history(const Database& database, std::string_view id) {
  const std::optional<DocumentRecord> record = ReadFilter(database).record(database.store().read(), id);
  require_readable(database, id);
  if (!record) throw not_found("missing");

  const RevTree& tree = record->tree;
  const auto rev_at = [&](NodeIndex node) {
    return node == RevTree::none ? RevId() : tree.nodes()[node].revision.id;
  };
  MergeGraph graph(tree);
  History history{.id = std::string(id)};
  for (const NodeIndex index : leaves_then_ancestors(tree)) {
    const RevTree::Node& node = tree.nodes()[index];
    HistoryEntry entry{.revision = node.revision,
                       .parent = rev_at(node.parent),
                       .kind = graph.kind(index),
                       .merged = rev_at(graph.second_parent(index)),
                       .is_leaf = node.leaf};
    if (node.leaf && !history.entries.empty())
      entry.defeat = defeat_of(node.revision, history.entries.front().revision);
    history.entries.push_back(std::move(entry));
  }
  return history;
}

}  // namespace coppice
