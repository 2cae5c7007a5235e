#pragma once

#include <map>
#include <optional>
#include <string>

#include "engine/access/document_access.hpp"
#include "engine/document_reader.hpp"

namespace coppice {

/// Merges the rows that the index of access has for several principals, up to a number of changes.
class MemberRows {
 public:
  /// A document that was at this change.
  struct Candidate {
    std::string id;
    /// If there is one, the member may read the document, which has no other leaf, and has been able to
    /// `since`. Otherwise its record must be looked up.
    std::optional<Revision> leaf;
    Sequence since = 0;
    /// A principal that was added as `known` may read it.
    bool is_known = false;
  };
  /// What a principal is to the member.
  enum class Standing { lost, held, held_and_known };

  /// Takes the first `limit` changes, in that direction, that are after `after` and up to `through`.
  MemberRows(const DocumentReader& reader, Sequence after, Sequence through, Direction direction,
             size_t limit);

  void add(std::string_view principal, Standing standing);
  /// Makes every document a candidate. Only for ascending rows.
  void add_all();

  /// Whether some changes in the range may have been left out.
  bool is_full() const { return candidates_.size() == limit_; }
  std::map<Sequence, Candidate>& candidates() { return candidates_; }

 private:
  /// Null if it comes too late to be kept.
  Candidate* place(Sequence sequence, std::string_view id);

  const DocumentReader& reader_;
  const Sequence after_;
  const Sequence through_;
  const Direction direction_;
  const size_t limit_;
  std::map<Sequence, Candidate> candidates_;
};

}  // namespace coppice
