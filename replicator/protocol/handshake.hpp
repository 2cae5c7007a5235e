#pragma once

#include "replicator/protocol/deletions.hpp"
#include "replicator/protocol/messages.hpp"

namespace coppice::replication {

enum class Persistence {
  /// Ends once the target has caught up, and gives up on a peer that keeps failing.
  once,
  /// Follows the source, and waits out a peer that is away. Ends on an error that waiting cannot mend.
  live,
  /// As `once` and `live`, but they start again after any error, as a server's jobs do.
  until_complete,
  for_ever,
};

inline bool is_live(Persistence persistence) {
  return persistence == Persistence::live || persistence == Persistence::for_ever;
}

/// What the state machine needs to know about a replication.
struct Plan {
  /// The replication's id, and that of the same one in the other direction.
  std::string id;
  std::string reverse_id;
  bool is_filtered = false;
  bool has_filter_function = false;
  Persistence persistence = Persistence::once;
  bool create_target = false;
  /// For one direction of a sync. The source is created only if the target exists.
  bool create_source = false;
  bool has_other_direction = false;
  bool use_checkpoints = true;
  /// Where to start without a checkpoint. Missing for the beginning.
  Json since_seq;
  Tuning tuning;
  /// Sends again at the start what earlier runs were refused.
  bool retry_refused = false;
  /// Whether the target acts on what the source withdraws. That needs checkpoints.
  bool purges_withdrawn = false;
  /// Set if the source is asked for every tombstone. See UnmatchedDeletions.
  SelectsTombstone selects_tombstone;

  bool is_live() const { return replication::is_live(persistence); }
};

/// Opens both databases, one request at a time. The target goes first, so that the source can be told where
/// its feed will probably start, but is created last, so that a mistyped source leaves nothing behind.
class Handshake {
 public:
  /// The plan must outlive it.
  explicit Handshake(const Plan& plan);

  /// Nothing once both are open.
  std::optional<Request> next_request() const;
  /// Takes the outcome of that request. False for a failure that it has no answer to.
  bool accept(const Outcome& outcome);

  const std::string& checkpoint_id() const { return checkpoint_id_; }
  const Opened& opened(Side side) const { return side == Side::source ? *source_ : *target_; }
  ReadChanges first_feed(Json since) const;

 private:
  Side next_side() const;
  ReadChanges expected_feed() const;
  std::string reader() const;

  const Plan& plan_;
  std::string checkpoint_id_;
  std::string reverse_checkpoint_id_;
  bool needs_filter_code_;
  std::optional<Opened> source_;
  std::optional<Opened> target_;
  bool source_missing_ = false;
  bool target_missing_ = false;
};

}  // namespace coppice::replication
