#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "engine/rev_id.hpp"

// A document's history. Two replicas that edit 1-a apart make 2-b and 2-c; after a sync both hold
//
//     1-a --- 2-b
//         \-- 2-c
//
// The leaves are the versions that still count. Each replica picks the same winner from them without
// asking any other: live before deleted, then the highest id. The other live leaves are conflicts.
// Stemming forgets distant ancestors, so a tree may have several roots. Nothing here does I/O.
namespace coppice {

/// A position in one database's order of changes. The first change is 1.
using Sequence = uint64_t;

struct Revision {
  RevId id;
  bool deleted = false;
  /// The sequence under which its body is stored, or 0 if it has none.
  Sequence body = 0;

  bool operator==(const Revision&) const = default;
};

/// A revision and its known ancestors, each the parent of the one before it and one generation older.
struct RevPath {
  std::span<const RevId> newest_first;
  bool deleted = false;
  Sequence body = 0;
};

struct MergeOutcome {
  /// The path brought a revision, or ancestry that was not known.
  bool changed = false;
  bool new_leaf = false;
  /// The bodies of the revisions that stopped being leaves.
  std::vector<Sequence> superseded;
};

/// Not for use by two threads at once, even to read.
class RevTree {
 public:
  static constexpr uint32_t none = UINT32_MAX;
  struct Node {
    Revision revision;
    /// Its place among the nodes, or `none`.
    uint32_t parent = none;
    bool leaf = false;
  };

  /// One id is one node: where a path names another parent for a known revision, the known one stays.
  /// Ancestry that stemming to `limit` would drop again is no change, so a replay stays harmless.
  MergeOutcome merge(const RevPath& path, uint64_t limit = UINT64_MAX);
  /// Keeps each leaf's newest `limit` revisions. Returns the bodies of those dropped.
  std::vector<Sequence> stem(uint64_t limit);
  /// Removes those of `revs` that are leaves, and ancestors that only they had. Returns all it removed.
  std::vector<Revision> purge(std::span<const RevId> revs);
  /// Forgets and returns the bodies of all but the leaves, and the revisions that are at most
  /// `kept_generations` older than a live leaf.
  std::vector<Sequence> drop_inner_bodies(uint64_t kept_generations = 0);
  /// Makes the node at this place one that is known only as an ancestor.
  void forget_body(uint32_t index) { nodes_[index].revision = {.id = nodes_[index].revision.id}; }
  /// Gives a body to a revision that is known only as an ancestor. False for any other.
  bool fill(const Revision& revision);

  bool empty() const { return nodes_.empty(); }
  size_t size() const { return nodes_.size(); }
  /// The tree must not be empty.
  const Revision& winner() const;
  /// The winner first, then the rest in the order in which they would win.
  std::vector<Revision> leaves() const;
  /// Whether more than one leaf is live.
  bool has_conflict() const;
  /// Null if unknown. Valid until the tree changes, as are the pointers from history().
  const Revision* find(const RevId& rev) const;
  bool is_leaf(const RevId& rev) const;
  /// `rev` and its ancestors, newest first. Empty if it is unknown.
  std::vector<const Revision*> history(const RevId& rev) const;
  /// The leaves that are `rev` or descend from it, in winning order.
  std::vector<Revision> leaves_below(const RevId& rev) const;

  /// In no order. A merge only appends, so places last until the tree is stemmed or purged.
  std::span<const Node> nodes() const { return nodes_; }
  /// A revision's place among the nodes, or `none`.
  uint32_t index_of(const RevId& rev) const;
  /// The leaves' places, in winning order.
  std::vector<uint32_t> ranked_leaves() const;

  /// The encoding starts with the leaves, so that decode_leaves need not read the rest. Returns the
  /// size of that part.
  size_t encode(std::string& out) const;
  static RevTree decode(ByteReader& reader);
  static std::vector<Revision> decode_leaves(ByteReader& reader);
  static Revision decode_winner(ByteReader reader);

 private:
  uint32_t add(Node node);
  bool keeps_parent_of(uint32_t node, uint64_t limit) const;
  /// Keeps only `leaves` and their ancestors to `depth`, and returns the rest.
  std::vector<Revision> keep_ancestry(const std::vector<uint32_t>& leaves, uint64_t depth);

  std::vector<Node> nodes_;
  // Built only once a large tree has been searched several times.
  mutable std::unordered_map<RevId, uint32_t, RevId::Hash> index_;
  mutable size_t searches_ = 0;
};

}  // namespace coppice
