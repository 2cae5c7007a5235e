#pragma once

#include <set>

#include "database/database.hpp"
#include "replicator/specification.hpp"

namespace coppice::replication {

/// Which of a local database's revisions one peer is known to hold. It errs only towards "not known", since
/// the local copy of such a revision may be removed.
struct Holdings {
  /// One replication to the peer. It delivered every leaf that its selection takes, of each document that
  /// last changed at or before `through_seq`, but for those refused.
  struct Push {
    Selection selection;
    std::string through_seq;
    std::set<std::string, std::less<>> refused;
  };

  /// Whether a push under this selection proves anything later. A function may answer otherwise each time.
  static bool can_judge(const Selection& selection) { return selection.filter.empty(); }
  static Holdings from_json(JsonView json);
  void write_json(JsonWriter& writer) const;

  bool empty() const { return pushes.empty() && pulled.empty(); }
  /// Replaces the one with the same selection.
  void set_push(Push push);
  /// Those of `heads`, which come from `reader`, of which the peer holds every leaf.
  std::vector<ExpectedState> whole_documents(const Database& database, const DocumentReader& reader,
                                             std::span<const DocumentHead> heads) const;

  /// The peer's, if it streams. See Opened.
  std::string instance;
  std::string epoch;
  /// Oldest first.
  std::vector<Push> pushes;
  /// The sequences of the bodies that came from the peer.
  SequenceRanges pulled{limits::pulled_ranges};
};

}  // namespace coppice::replication
