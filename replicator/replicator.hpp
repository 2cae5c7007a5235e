#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "replicator/specification.hpp"
#include "replicator/status.hpp"

namespace coppice::replication {

struct Progress {
  /// From the source to the target, and for a sync then the way back.
  std::vector<Status> directions;
  /// Whether every direction is final, and nothing holds either database any longer.
  bool finished = false;
};

/// These run on the replicator's thread, which all replications share: they must be quick, must not throw,
/// and must not wait for a replication. They may call anything else.
struct Observer {
  /// After anything changes. The last call has `finished` set.
  std::function<void(const Progress&)> on_progress;
  std::function<void(size_t direction, const Refusal&)> on_refusal;
};

/// A running replication. Any thread may call any method, also after it has finished. It runs on if its
/// handle is dropped.
class Replication {
 public:
  virtual ~Replication() = default;

  /// Saves a checkpoint for what is finished, and ends. It does not wait.
  virtual void stop() = 0;
  /// The same, but it can be resumed. It holds no connection meanwhile.
  virtual void suspend() = 0;
  /// Ends a suspension, or retries now if it was waiting to, as when the network is back.
  virtual void resume() = 0;
  /// Sends the refused revisions again. It does not wait.
  virtual void retry_refused() = 0;

  virtual Progress progress() const = 0;
  /// Returns once it has finished, and the observer has been told.
  virtual Progress wait() const = 0;
};

/// Runs any number of replications on one thread and one pool, which start with the first of them. Any
/// thread may call it.
class Replicator {
 public:
  Replicator();
  /// Stops every replication, and waits for them.
  ~Replicator();
  Replicator(const Replicator&) = delete;
  Replicator& operator=(const Replicator&) = delete;

  /// Whatever goes wrong with either database is reported in the progress.
  std::shared_ptr<Replication> start(Specification specification, Observer observer = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice::replication
