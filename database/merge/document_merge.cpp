#include "database/merge/document_merge.hpp"

#include <algorithm>

#include "database/attachments.hpp"
#include "support/random.hpp"

namespace coppice {
namespace {

using Reason = Obstacle::Reason;

/// Each time that two replicas' merges cross, finding their base takes one more merge. Past this many the
/// conflict stands, which bounds the work and the depth of the recursion.
constexpr size_t max_base_merges = 500;
/// Stands in the copy of the tree for a body that is only in memory.
constexpr Sequence unsaved = 1;

}  // namespace

/// Finds the contents that two sides started from. Several common ancestors are merged into one, as in git.
class DocumentMerge::Bases {
 public:
  Bases(DocumentMerge& owner, ThreeWayMerge& merge) : owner_(owner), merge_(merge) {}

  /// Meaningless once there is an obstacle. It goes on past a missing body, to learn of the others.
  Contents contents(const std::vector<NodeIndex>& bases) {
    if (bases.empty()) return {};
    if (bases.size() == 1) return stored(bases.front());
    if (const auto known = merged_.find(bases); known != merged_.end()) return known->second;

    Contents merged = stored(bases.front());
    for (size_t count = 1; count < bases.size(); ++count) {
      const auto comparison = owner_.graph_.compare(std::span(bases).first(count), bases[count]);
      has_hole_ |= comparison.has_hole || ++merges_ > max_base_merges;
      if (has_hole_) return {};
      const Contents base = contents(comparison.bases);
      merged = merge_.merge_bases(base, merged, stored(bases[count]));
    }
    return merged_[bases] = std::move(merged);
  }

  std::optional<Obstacle> obstacle() const {
    if (has_hole_) return Obstacle{.reason = Reason::missing_history};
    if (missing_.empty()) return std::nullopt;
    return Obstacle{.reason = Reason::missing_base, .missing = missing_};
  }

 private:
  Contents stored(NodeIndex node) {
    const Revision& revision = owner_.revision(node);
    if (revision.body != 0) return Contents::of(owner_.document(node));
    const bool is_empty = revision.deleted || owner_.graph_.kind(node) == RevisionKind::tombstone;
    if (!is_empty && std::find(missing_.begin(), missing_.end(), revision.id) == missing_.end())
      missing_.push_back(revision.id);
    return {};
  }

  DocumentMerge& owner_;
  ThreeWayMerge& merge_;
  std::map<std::vector<NodeIndex>, Contents> merged_;
  size_t merges_ = 0;
  bool has_hole_ = false;
  std::vector<RevId> missing_;
};

DocumentMerge::DocumentMerge(const DocumentReader& reader, const MergeRules& rules, std::string id,
                             RevTree tree)
    : reader_(reader), rules_(rules), id_(std::move(id)), tree_(std::move(tree)) {}

std::vector<NodeIndex> DocumentMerge::live_leaves() const {
  std::vector<NodeIndex> leaves = tree_.ranked_leaves();
  std::erase_if(leaves, [&](NodeIndex leaf) { return revision(leaf).deleted; });
  return leaves;
}

const Document& DocumentMerge::document(NodeIndex node) {
  if (!documents_.contains(node)) {
    const RevisionRef wanted{id_, revision(node)};
    documents_.emplace(node, std::move(reader_.load({&wanted, 1}).front()));
  }
  return documents_.at(node);
}

std::vector<RevisionRef> DocumentMerge::likely_reads() {
  const std::vector<NodeIndex> leaves = live_leaves();
  std::vector<RevisionRef> reads{{id_, revision(leaves[0])}, {id_, revision(leaves[1])}};
  const std::vector<NodeIndex> bases = graph_.compare({leaves.data(), 1}, leaves[1]).bases;
  if (!bases.empty() && revision(bases.front()).body != 0) reads.push_back({id_, revision(bases.front())});
  return reads;
}

void DocumentMerge::provide(Document loaded) {
  const NodeIndex node = tree_.index_of(loaded.rev());
  documents_.emplace(node, std::move(loaded));
}

DocumentMerge::Step DocumentMerge::try_step(NodeIndex winner, NodeIndex loser) {
  const auto stands = [&](Obstacle obstacle) { return Step{.obstacle = std::move(obstacle)}; };
  const MergeRule* const rule = rules_.empty() ? nullptr : rules_.find(document(winner), document(loser));
  if (!rule) return stands({.reason = Reason::no_rule});
  const MergeGraph::Comparison comparison = graph_.compare({&winner, 1}, loser);
  if (comparison.has_hole) return stands({.reason = Reason::missing_history});
  if (!comparison.loser_has_own_edit) return {};

  ThreeWayMerge merge(*rule);
  Bases bases(*this, merge);
  const Contents base = bases.contents(comparison.bases);
  if (std::optional<Obstacle> obstacle = bases.obstacle()) return stands(std::move(*obstacle));
  auto [contents, clashes] = merge.merge(base, Contents::of(document(winner)), Contents::of(document(loser)));
  if (!clashes.empty()) {
    return {.obstacle = Obstacle{.reason = Reason::clash, .fields = std::move(clashes)},
            .partial = Json::trusted(std::move(contents.body))};
  }
  return {.merged = merged_document(std::move(contents), winner, loser)};
}

Document DocumentMerge::bare_merge(NodeIndex winner, NodeIndex loser, uint64_t salt) {
  return merged_document(Contents::of(document(winner)), winner, loser, salt);
}

Document DocumentMerge::merged_document(Contents contents, NodeIndex winner, NodeIndex loser, uint64_t salt) {
  Document merged{.id = id_,
                  .attachments = merged_attachments(contents, document(winner), document(loser)),
                  .salt = salt};
  merged.body = std::move(contents.body);
  const RevId& parent = revision(winner).id;
  merged.revs = {merge_rev(merged, parent, revision(loser).id), parent};
  return merged;
}

Document DocumentMerge::tombstone_for(NodeIndex loser) {
  Document tombstone{.id = id_, .deleted = true, .body = document(loser).body};
  const RevId& parent = revision(loser).id;
  tombstone.revs = {next_rev(tombstone, parent), parent};
  return tombstone;
}

NodeIndex DocumentMerge::add(Document& made) {
  tree_.merge({made.revs, made.deleted, unsaved});
  const NodeIndex node = tree_.index_of(made.rev());
  if (made.deleted) return node;
  Document& kept = documents_[node] = made;
  kept.revs.resize(1);
  for (size_t index = 0; index < made.attachments.size(); ++index) {
    Attachment& attachment = made.attachments[index];
    if (attachment.revpos) continue;
    attachment.revpos = kept.attachments[index].revpos = made.rev().generation();
    if (!attachment.content) open_or_claim(reader_, attachment);
  }
  return node;
}

uint64_t salt_from(std::string_view digest) {
  uint64_t salt = 0;
  for (const char byte : digest.substr(0, sizeof salt)) salt = salt << 8 | static_cast<uint8_t>(byte);
  return salt | 1;
}

uint64_t random_salt() { return salt_from(random_bytes(sizeof(uint64_t))); }

}  // namespace coppice
