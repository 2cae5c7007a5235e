#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "engine/rev_tree.hpp"
#include "engine/revision_ids.hpp"

// A history as merges see it. The tree holds 3-m as a child of the winner 2-c alone, and a tombstone on the
// loser; the ids (see engine/revision_ids.hpp) add that 3-m has 2-b as a second parent, and that the
// tombstone stands for nothing:
//
//     1-a --- 2-c --- 3-m          1-a --- 2-c --- 3-m
//         \-- 2-b --- 3-t              \-- 2-b --/          3-t
//
// Nothing here does I/O.
namespace coppice {

/// A place among RevTree::nodes.
using NodeIndex = uint32_t;

class MergeGraph {
 public:
  /// The tree must outlive it, and may only gain leaves meanwhile.
  explicit MergeGraph(const RevTree& tree) : tree_(tree) {}

  struct Comparison {
    /// A revision that only one side has lacks a parent, so the rest may be wrong.
    bool has_hole = false;
    /// Whether the loser's ancestry, itself included, holds an edit that the winner's lacks.
    bool loser_has_own_edit = false;
    /// The common ancestors from which no other descends, the highest id first.
    std::vector<NodeIndex> bases;
  };
  /// `winners` stand for a merge of them all. It visits only what is newer than the bases.
  Comparison compare(std::span<const NodeIndex> winners, NodeIndex loser);

  RevisionKind kind(NodeIndex node) { return links_of(node).kind; }
  /// The loser that a merge took in, or RevTree::none.
  NodeIndex second_parent(NodeIndex node) { return links_of(node).second_parent; }

 private:
  struct Links {
    RevisionKind kind = RevisionKind::edit;
    NodeIndex parent = RevTree::none;
    NodeIndex second_parent = RevTree::none;
    bool is_whole = true;
  };

  const RevId& rev(NodeIndex node) const { return tree_.nodes()[node].revision.id; }
  Links links_of(NodeIndex node);
  NodeIndex find_loser(const RevId& merge);

  const RevTree& tree_;
  std::vector<std::optional<Links>> links_;
  /// The first `marked_` nodes, by loser_mark.
  std::unordered_map<uint64_t, NodeIndex> by_mark_;
  NodeIndex marked_ = 0;
};

}  // namespace coppice
