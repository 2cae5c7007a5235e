#include "engine/rev_tree.hpp"

#include <algorithm>
#include <utility>

#include "engine/rev_descent.hpp"
#include "support/bytes.hpp"
#include "support/error.hpp"

namespace coppice {
namespace {

// Below either of these, searching the nodes one by one is quicker than building an index.
constexpr size_t nodes_worth_indexing = 24;
constexpr size_t searches_worth_indexing = 24;
// Telling whether new ancestry will last takes a pass over the tree, which a batch could ask for once for
// each node. In a tree larger than this it counts as a change, which costs at most a row in the feed.
constexpr size_t max_nodes_searched_for_replay = 4096;

bool wins_over(const Revision& one, const Revision& other) {
  return one.deleted != other.deleted ? other.deleted : one.id > other.id;
}

bool is_live_leaf(const RevTree::Node& node) { return node.leaf && !node.revision.deleted; }

void encode_revision(std::string& out, const Revision& revision) {
  revision.id.encode(out);
  put_varint(out, revision.body << 1 | (revision.deleted ? 1 : 0));
}

Revision decode_revision(ByteReader& reader) {
  Revision revision{.id = RevId::decode(reader)};
  const uint64_t tagged = reader.varint();
  revision.deleted = (tagged & 1) != 0;
  revision.body = tagged >> 1;
  return revision;
}

std::vector<Sequence> bodies_of(const std::vector<Revision>& revisions) {
  std::vector<Sequence> bodies;
  for (const Revision& revision : revisions) {
    if (revision.body != 0) bodies.push_back(revision.body);
  }
  return bodies;
}

}  // namespace

MergeOutcome RevTree::merge(const RevPath& path, uint64_t limit) {
  const bool is_first_path = nodes_.empty();
  if (is_first_path) nodes_.reserve(path.newest_first.size());
  MergeOutcome outcome;
  uint32_t child = index_of(path.newest_first.front());
  if (child == none) {
    child = add({.revision = {path.newest_first.front(), path.deleted, path.body}, .leaf = true});
    outcome.changed = outcome.new_leaf = true;
  }
  // Go on past known ancestors: the path may reach further back than the tree does, to another root.
  uint32_t first_extended = none;
  for (const RevId& ancestor : path.newest_first.subspan(1)) {
    if (const uint32_t known = nodes_[child].parent; known != none) {
      if (nodes_[known].revision.id != ancestor) break;
      child = known;
      continue;
    }
    if (first_extended == none) first_extended = child;
    uint32_t parent = is_first_path ? none : index_of(ancestor);
    if (parent == none) parent = add({.revision = {.id = ancestor}});
    if (std::exchange(nodes_[parent].leaf, false)) outcome.superseded.push_back(nodes_[parent].revision.body);
    nodes_[child].parent = parent;
    child = parent;
  }
  if (!outcome.changed && first_extended != none) {
    const bool is_vast = nodes_.size() > path.newest_first.size() + max_nodes_searched_for_replay;
    outcome.changed = !outcome.superseded.empty() || is_vast || keeps_parent_of(first_extended, limit);
  }
  return outcome;
}

bool RevTree::keeps_parent_of(uint32_t node, uint64_t limit) const {
  const RevId& rev = nodes_[node].revision.id;
  const std::vector<Revision> leaves = leaves_below(rev);
  return std::any_of(leaves.begin(), leaves.end(), [&](const Revision& leaf) {
    return leaf.id.generation() - rev.generation() + 1 < limit;
  });
}

std::vector<Sequence> RevTree::stem(uint64_t limit) {
  if (nodes_.size() <= limit) return {};
  // Walking up from the lowest leaf first, a node that is already kept was reached with at least as far to
  // go.
  std::vector<uint32_t> lowest_first = ranked_leaves();
  std::sort(lowest_first.begin(), lowest_first.end(), [&](uint32_t one, uint32_t other) {
    return nodes_[one].revision.id.generation() < nodes_[other].revision.id.generation();
  });
  return bodies_of(keep_ancestry(lowest_first, limit));
}

std::vector<Revision> RevTree::purge(std::span<const RevId> revs) {
  std::vector<bool> purged(nodes_.size());
  for (const RevId& rev : revs) {
    if (const uint32_t index = index_of(rev); index != none) purged[index] = true;
  }
  std::vector<uint32_t> remaining = ranked_leaves();
  std::erase_if(remaining, [&](uint32_t leaf) { return purged[leaf]; });
  return keep_ancestry(remaining, UINT64_MAX);
}

std::vector<Sequence> RevTree::drop_inner_bodies(uint64_t kept_generations) {
  std::vector<uint64_t> live_generations;
  for (const Node& node : nodes_) {
    if (is_live_leaf(node)) live_generations.push_back(node.revision.id.generation());
  }
  std::sort(live_generations.begin(), live_generations.end());

  std::vector<Sequence> bodies;
  for (Node& node : nodes_) {
    if (node.leaf || node.revision.body == 0) continue;
    const uint64_t generation = node.revision.id.generation();
    const auto newer = std::upper_bound(live_generations.begin(), live_generations.end(), generation);
    if (newer != live_generations.end() && *newer - generation <= kept_generations) continue;
    bodies.push_back(std::exchange(node.revision.body, 0));
  }
  return bodies;
}

bool RevTree::fill(const Revision& revision) {
  const uint32_t index = index_of(revision.id);
  if (index == none || nodes_[index].revision.body != 0) return false;
  nodes_[index].revision = revision;
  return true;
}

bool RevTree::has_conflict() const { return std::count_if(nodes_.begin(), nodes_.end(), is_live_leaf) > 1; }

const Revision& RevTree::winner() const {
  const Revision* best = nullptr;
  for (const Node& node : nodes_) {
    if (node.leaf && (best == nullptr || wins_over(node.revision, *best))) best = &node.revision;
  }
  if (best == nullptr) throw corruption("A revision tree has no leaf.");
  return *best;
}

std::vector<Revision> RevTree::leaves() const {
  std::vector<Revision> leaves;
  for (const uint32_t index : ranked_leaves()) leaves.push_back(nodes_[index].revision);
  return leaves;
}

const Revision* RevTree::find(const RevId& rev) const {
  const uint32_t index = index_of(rev);
  return index == none ? nullptr : &nodes_[index].revision;
}

bool RevTree::is_leaf(const RevId& rev) const {
  const uint32_t index = index_of(rev);
  return index != none && nodes_[index].leaf;
}

std::vector<const Revision*> RevTree::history(const RevId& rev) const {
  std::vector<const Revision*> history;
  for (uint32_t index = index_of(rev); index != none; index = nodes_[index].parent) {
    history.push_back(&nodes_[index].revision);
  }
  return history;
}

std::vector<Revision> RevTree::leaves_below(const RevId& rev) const {
  const uint32_t ancestor = index_of(rev);
  if (ancestor == none) return {};
  if (nodes_[ancestor].leaf) return {nodes_[ancestor].revision};
  std::vector<Revision> leaves = leaves_below_any(*this, {&ancestor, 1});
  std::sort(leaves.begin(), leaves.end(), wins_over);
  return leaves;
}

size_t RevTree::encode(std::string& out) const {
  const size_t start = out.size();
  std::vector<uint32_t> order = ranked_leaves();
  const size_t leaf_count = order.size();
  put_varint(out, leaf_count);
  for (const uint32_t index : order) encode_revision(out, nodes_[index].revision);
  const size_t leaves_size = out.size() - start;

  put_varint(out, nodes_.size() - leaf_count);
  if (nodes_.size() == leaf_count) return leaves_size;
  for (uint32_t index = 0; index < nodes_.size(); ++index) {
    if (nodes_[index].leaf) continue;
    order.push_back(index);
    encode_revision(out, nodes_[index].revision);
  }
  std::vector<uint32_t> position(nodes_.size());
  for (uint32_t at = 0; at < order.size(); ++at) position[order[at]] = at;
  for (const uint32_t index : order) {
    const uint32_t parent = nodes_[index].parent;
    put_varint(out, parent == none ? 0 : position[parent] - leaf_count + 1);
  }
  return leaves_size;
}

RevTree RevTree::decode(ByteReader& reader) {
  RevTree tree;
  const size_t leaf_count = reader.count();
  // Room for the edit that usually follows.
  tree.nodes_.reserve(leaf_count + 1);
  for (size_t read = 0; read < leaf_count; ++read)
    tree.add({.revision = decode_revision(reader), .leaf = true});
  const size_t inner_count = reader.count();
  if (inner_count == 0) return tree;

  tree.nodes_.reserve(leaf_count + inner_count + 1);
  for (size_t read = 0; read < inner_count; ++read) tree.add({.revision = decode_revision(reader)});
  for (Node& node : tree.nodes_) {
    const uint64_t inner = reader.varint();
    if (inner == 0) continue;
    node.parent = static_cast<uint32_t>(leaf_count + inner - 1);
    if (inner > inner_count ||
        tree.nodes_[node.parent].revision.id.generation() + 1 != node.revision.id.generation()) {
      throw corruption("A revision tree names a parent that cannot be one.");
    }
  }
  return tree;
}

std::vector<Revision> RevTree::decode_leaves(ByteReader& reader) {
  std::vector<Revision> leaves(reader.count());
  if (leaves.empty()) throw corruption("A revision tree has no leaf.");
  for (Revision& leaf : leaves) leaf = decode_revision(reader);
  return leaves;
}

Revision RevTree::decode_winner(ByteReader reader) {
  reader.count();
  return decode_revision(reader);
}

uint32_t RevTree::index_of(const RevId& rev) const {
  if (index_.empty() && nodes_.size() >= nodes_worth_indexing && ++searches_ > searches_worth_indexing) {
    index_.reserve(nodes_.size() * 2);
    for (uint32_t index = 0; index < nodes_.size(); ++index) index_.emplace(nodes_[index].revision.id, index);
  }
  if (!index_.empty()) {
    const auto found = index_.find(rev);
    return found == index_.end() ? none : found->second;
  }
  for (uint32_t index = 0; index < nodes_.size(); ++index) {
    if (nodes_[index].revision.id == rev) return index;
  }
  return none;
}

uint32_t RevTree::add(Node node) {
  const auto index = static_cast<uint32_t>(nodes_.size());
  if (!index_.empty()) index_.emplace(node.revision.id, index);
  nodes_.push_back(std::move(node));
  return index;
}

std::vector<uint32_t> RevTree::ranked_leaves() const {
  std::vector<uint32_t> leaves;
  for (uint32_t index = 0; index < nodes_.size(); ++index) {
    if (nodes_[index].leaf) leaves.push_back(index);
  }
  std::sort(leaves.begin(), leaves.end(), [&](uint32_t one, uint32_t other) {
    return wins_over(nodes_[one].revision, nodes_[other].revision);
  });
  return leaves;
}

std::vector<Revision> RevTree::keep_ancestry(const std::vector<uint32_t>& leaves, uint64_t depth) {
  std::vector<bool> kept(nodes_.size());
  for (uint32_t index : leaves) {
    for (uint64_t left = depth; left > 0 && index != none && !kept[index];
         --left, index = nodes_[index].parent) {
      kept[index] = true;
    }
  }

  std::vector<Revision> dropped;
  std::vector<uint32_t> moved_to(nodes_.size(), none);
  uint32_t count = 0;
  for (uint32_t index = 0; index < nodes_.size(); ++index) {
    if (kept[index]) {
      std::swap(nodes_[count], nodes_[index]);
      moved_to[index] = count++;
    } else {
      dropped.push_back(nodes_[index].revision);
    }
  }
  if (dropped.empty()) return dropped;
  nodes_.resize(count);
  for (Node& node : nodes_) {
    if (node.parent != none) node.parent = moved_to[node.parent];
  }
  index_.clear();
  searches_ = 0;
  return dropped;
}

}  // namespace coppice
