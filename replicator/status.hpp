#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/rev_id.hpp"
#include "support/error.hpp"
#include "support/json.hpp"

namespace coppice::replication {

class RefusedList;

/// Reads a peer's `error` and `reason`, cut to a length that suits a log.
Error peer_error(JsonView object);

/// A revision that was passed over: the target would not take it, or the source could not give it.
struct Refusal {
  std::string id;
  RevId rev;
  Error error;

  /// As a row of `_bulk_docs`.
  static Refusal from_json(JsonView row);
  void write_json(JsonWriter& writer) const;
};

/// Revisions, counted under CouchDB's names.
struct Counters {
  uint64_t missing_checked = 0;
  uint64_t missing_found = 0;
  uint64_t docs_read = 0;
  uint64_t docs_written = 0;
  uint64_t doc_write_failures = 0;
  uint64_t bulk_get_attempts = 0;
  uint64_t bulk_get_docs = 0;
  /// Ours: documents that were purged because the source withdrew them from the user.
  uint64_t docs_purged = 0;

  bool operator==(const Counters&) const = default;
};

enum class Activity {
  connecting,
  copying,
  /// Live, and everything so far is on the target.
  idle,
  /// Waiting to try again after `Status::error`.
  retrying,
  suspended,
  /// The last three are final.
  completed,
  stopped,
  failed,
};

/// One direction of a replication. Nothing here holds a credential.
struct Status {
  Activity activity = Activity::connecting;
  Counters counters;
  /// Changes that have not been read yet, if the source says.
  std::optional<uint64_t> pending;
  /// The source's sequences: read so far, on the target so far, and in the last checkpoint.
  Json read_seq;
  Json through_seq;
  Json checkpointed_seq;
  /// What this run and earlier ones have passed over, as of `through_seq`. Null until both sides are open.
  std::shared_ptr<const RefusedList> refused;
  /// Why it is retrying, or failed.
  std::optional<Error> error;
  /// Failures since the last success.
  unsigned error_count = 0;
  /// Whether both ends speak the streamed form.
  bool streamed = false;
  /// Once completed: the checkpoint that describes this run, with the history of earlier ones.
  Json summary;

  bool is_final() const { return activity >= Activity::completed; }
};

}  // namespace coppice::replication
