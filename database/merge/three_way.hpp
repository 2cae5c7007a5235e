#pragma once

#include <string>
#include <vector>

#include "database/merge/rules.hpp"

// Merging the contents of two revisions against their common ancestor's. Nothing here does I/O, and the same
// texts give the same result, byte for byte.
namespace coppice {

inline constexpr size_t max_reported_clashes = 100;

/// What is merged of a revision. By default, the empty document.
struct Contents {
  std::string body = "{}";
  /// An object that maps each name to a string made of the attachment's type and the hash of its bytes.
  std::string attachments = "{}";

  /// A tombstone is empty, whatever fields it keeps.
  static Contents of(const Document& document);
};

class ThreeWayMerge {
 public:
  /// `rule` must outlive it.
  explicit ThreeWayMerge(const MergeRule& rule) : rule_(rule) {}

  struct Result {
    /// With the winner's value wherever the sides clash.
    Contents contents;
    /// The paths of the first clashes that the rule leaves standing.
    std::vector<std::string> clashes;
  };
  Result merge(const Contents& base, const Contents& winner, const Contents& loser);

  /// Merges two common ancestors, to serve as the base of another merge. Where they clash the value is
  /// unknown, so that merge clashes too unless its sides agree.
  Contents merge_bases(const Contents& base, const Contents& winner, const Contents& loser);

 private:
  const MergeRule& rule_;
  uint64_t unknowns_ = 0;
};

/// The attachments that `merged` names, in order of name, from the side that has them. The loser's have
/// no `revpos`, since the merge brings them to this branch.
std::vector<Attachment> merged_attachments(const Contents& merged, const Document& winner,
                                           const Document& loser);

}  // namespace coppice
