#pragma once

#include <span>
#include <string>
#include <vector>

#include "replicator/protocol/refused_list.hpp"
#include "replicator/protocol/sequence_ranges.hpp"
#include "replicator/status.hpp"
#include "replicator/tuning.hpp"

// A checkpoint says that the target durably holds everything up to a sequence of the source. It is CouchDB's
// local document, kept on both sides, with a counter that grows at every save. Either side may be restored
// from a backup, which takes its copy back with its documents. So where the copies differ, the one with the
// lower counter is true of both, and sequences never have to be compared.
namespace coppice::replication {

/// Names one save. The default names none.
struct Stamp {
  std::string session;
  uint64_t counter = 0;

  static Stamp of(JsonView checkpoint);
  /// Whether `checkpoint` is this save or a later one. If not, its database has gone back in time.
  bool is_reached_by(JsonView checkpoint) const;
  bool operator==(const Stamp&) const = default;
};

/// Where a replication put revisions in its target. The opposite replication need not send those back.
struct Deliveries {
  /// The target's, since the sequences mean nothing in any other database.
  std::string instance;
  SequenceRanges sequences;

  static Deliveries of(JsonView checkpoint);
  /// Nothing unless both copies are the same save, which shows that both sides still hold those revisions.
  static Deliveries agreed(JsonView one_copy, JsonView other_copy);
  bool operator==(const Deliveries&) const = default;
};

/// What Stamp::of and Deliveries::of read, and no more.
Json abridge_checkpoint(JsonView checkpoint);

/// The documents that the source withdrew in the last page before a checkpoint.
std::vector<std::string> withdrawn_in(JsonView checkpoint);

/// The checkpoints of one session.
class CheckpointLog {
 public:
  struct Session {
    std::string id;
    Milliseconds started = 0;
    /// Where to start if the copies have nothing in common. Missing for the beginning.
    Json default_since;
    std::string target_instance;
    size_t history_limit = limits::checkpoint_history;
  };

  /// Either copy may be missing.
  CheckpointLog(Session session, JsonView source_copy, JsonView target_copy);

  /// Where the session starts. Missing for the beginning.
  const Json& since() const { return since_; }
  /// What earlier sessions left undelivered. A session that starts over meets all that again by itself.
  const RefusedList& earlier_refusals() const { return earlier_refusals_; }
  void add_deliveries(const SequenceRanges& sequences) { deliveries_.sequences.add(sequences); }
  /// From now on the target's copy stands alone.
  void source_refused() { on_source_ = false; }
  bool is_kept_on_source() const { return on_source_; }

  /// Starts the next save.
  void advance() { ++counter_; }
  struct Reached {
    JsonView through_seq;
    const Counters& counters;
    const RefusedList& refused;
    std::span<const std::string> withdrawn;
  };
  Json document(const Reached& reached, Milliseconds now) const;

 private:
  Session session_;
  Json since_;
  std::vector<Json> earlier_sessions_;
  RefusedList earlier_refusals_;
  uint64_t counter_ = 0;
  Deliveries deliveries_;
  bool on_source_ = true;
};

}  // namespace coppice::replication
