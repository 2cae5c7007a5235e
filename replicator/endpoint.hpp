#pragma once

#include "replicator/async/task.hpp"
#include "replicator/protocol/messages.hpp"

namespace coppice::replication {

/// One side of one session: a database in a folder, on a server, or anywhere else that can answer the
/// requests of messages.hpp. Methods are called on the event loop, several at a time, and must not block it.
/// A request outlives its task. A task throws Failure, or an Error for current_failure to judge.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  virtual Task<Opened> answer(const Open& open) = 0;
  virtual Task<Saved> answer(const SaveCheckpoint& save) = 0;

  /// Asked of a source. There is one ReadChanges at a time.
  virtual Task<FilterCode> answer(const ReadFilter& read) = 0;
  virtual Task<ChangesPage> answer(const ReadChanges& read) = 0;
  virtual Task<Fetched> answer(const Fetch& fetch) = 0;

  /// Asked of a target.
  virtual Task<Missing> answer(const Diff& diff) = 0;
  virtual Task<Stored> answer(const StoreParcels& store) = 0;

  /// Makes the tasks in progress end soon, with any outcome. No more are started.
  virtual void cancel() = 0;
};

inline Failure cancelled_failure() {
  return {FailureKind::fatal, {"cancelled", "The request was cancelled."}};
}

}  // namespace coppice::replication
