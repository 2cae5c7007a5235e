#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "database/merge/graph.hpp"
#include "database/merge/obstacle.hpp"
#include "database/merge/three_way.hpp"
#include "engine/document_reader.hpp"

namespace coppice {

/// Works out the revisions that settle one document, on a copy of its tree. It reads bodies, and writes
/// nothing. Whatever it makes depends only on the leaves, their history and the rule, so replicas agree.
class DocumentMerge {
 public:
  /// `reader`, which gave the tree, and `rules` must outlive it.
  DocumentMerge(const DocumentReader& reader, const MergeRules& rules, std::string id, RevTree tree);
  DocumentMerge(const DocumentMerge&) = delete;
  DocumentMerge& operator=(const DocumentMerge&) = delete;

  /// In winning order.
  std::vector<NodeIndex> live_leaves() const;
  const Revision& revision(NodeIndex node) const { return tree_.nodes()[node].revision; }
  /// The node must have a body.
  const Document& document(NodeIndex node);
  MergeGraph& graph() { return graph_; }

  /// The bodies that merging the first two leaves is likely to read. Loading those of many documents at once,
  /// and handing them to `provide`, saves a read for each.
  std::vector<RevisionRef> likely_reads();
  void provide(Document loaded);

  /// What closes `loser`: its tombstone, and a merge unless the winner has all its edits already.
  struct Step {
    std::optional<Document> merged;
    /// If there is one, there is no `merged`, and the step must not be taken.
    std::optional<Obstacle> obstacle;
    /// After a clash: the body with all the rest merged, and the winner's values where the sides clash.
    Json partial;
  };
  Step try_step(NodeIndex winner, NodeIndex loser);
  /// A merge that only joins the histories, for a person's choice to follow. It has the winner's contents, so
  /// it is no base for other merges: `salt` must keep it from getting any other child.
  Document bare_merge(NodeIndex winner, NodeIndex loser, uint64_t salt);
  /// It keeps the loser's fields, so that it passes the filters that the loser passed.
  Document tombstone_for(NodeIndex loser);

  /// Adds a revision from this class to the copy of the tree, and returns its place. Opens the attachments
  /// that its parent lacks, so that it can be written.
  NodeIndex add(Document& made);
  bool knows(const RevId& rev) const { return tree_.find(rev) != nullptr; }

 private:
  class Bases;

  Document merged_document(Contents contents, NodeIndex winner, NodeIndex loser, uint64_t salt = 0);

  const DocumentReader& reader_;
  const MergeRules& rules_;
  std::string id_;
  RevTree tree_;
  MergeGraph graph_{tree_};
  std::map<NodeIndex, Document> documents_;
};

/// For Document::salt. Neither gives 0. `digest` must have at least 8 bytes.
uint64_t salt_from(std::string_view digest);
uint64_t random_salt();

}  // namespace coppice
