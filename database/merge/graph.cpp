#include "database/merge/graph.hpp"

#include <queue>
#include <utility>

namespace coppice {
namespace {

// How a walk has reached a revision.
constexpr uint8_t from_winner = 1;
constexpr uint8_t from_loser = 2;
constexpr uint8_t from_both = from_winner | from_loser;
constexpr uint8_t through_base = 4;

}  // namespace

MergeGraph::Comparison MergeGraph::compare(std::span<const NodeIndex> winners, NodeIndex loser) {
  // Both parents are of a lower generation, so in this order a revision comes after all that lead to it.
  const auto is_lower = [this](NodeIndex one, NodeIndex other) { return rev(one) < rev(other); };
  std::priority_queue<NodeIndex, std::vector<NodeIndex>, decltype(is_lower)> queue(is_lower);
  std::vector<uint8_t> reached(tree_.size());
  size_t undecided = 0;
  const auto reach = [&](NodeIndex node, uint8_t how) {
    if (node == RevTree::none) return;
    const uint8_t before = std::exchange(reached[node], reached[node] | how);
    if (before == 0) {
      queue.push(node);
      ++undecided;
    }
    if ((how & through_base) && !(before & through_base)) --undecided;
  };
  for (const NodeIndex winner : winners) reach(winner, from_winner);
  reach(loser, from_loser);

  Comparison comparison;
  while (undecided > 0) {
    const NodeIndex node = queue.top();
    queue.pop();
    uint8_t how = reached[node];
    if (!(how & through_base)) --undecided;
    if (how == from_both) {
      comparison.bases.push_back(node);
      if (undecided == 0) break;
      how |= through_base;
    }
    const Links links = links_of(node);
    comparison.has_hole |= !(how & through_base) && !links.is_whole;
    comparison.loser_has_own_edit |= how == from_loser && links.kind == RevisionKind::edit;
    reach(links.parent, how);
    reach(links.second_parent, how);
  }
  return comparison;
}

MergeGraph::Links MergeGraph::links_of(NodeIndex node) {
  links_.resize(tree_.size());
  if (links_[node]) return *links_[node];
  Links links;
  const NodeIndex parent = tree_.nodes()[node].parent;
  if (parent == RevTree::none) {
    links.is_whole = rev(node).generation() <= 1;
  } else {
    links.kind = kind_of(rev(node), rev(parent));
    if (links.kind != RevisionKind::tombstone) links.parent = parent;
  }
  if (links.kind == RevisionKind::merge) {
    links.second_parent = find_loser(rev(node));
    links.is_whole = links.second_parent != RevTree::none;
  }
  links_[node] = links;
  return links;
}

NodeIndex MergeGraph::find_loser(const RevId& merge) {
  for (; marked_ < tree_.size(); ++marked_) by_mark_.emplace(loser_mark(rev(marked_)), marked_);
  const auto found = by_mark_.find(named_loser(merge));
  const bool is_older = found != by_mark_.end() && rev(found->second).generation() < merge.generation();
  return is_older ? found->second : RevTree::none;
}

}  // namespace coppice
