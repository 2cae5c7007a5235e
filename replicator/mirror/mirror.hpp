#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>

#include "replicator/replica/replica.hpp"
#include "replicator/replicator.hpp"

namespace coppice::replication {

struct MirrorOptions {
  /// Go on until stopped, and wait out any failure.
  bool live = false;
  /// Copy `_replicator` databases too. A server that holds one runs its jobs.
  bool with_jobs = false;
  /// Delete the databases and local documents that the source lacks.
  bool deletes = false;
  /// If not empty, no other database is copied or deleted.
  std::vector<std::string> only;
  /// See Specification::runner.
  std::string runner;
};

/// What one visit did to one database.
struct MirroredDatabase {
  enum class Action { updated, created, deleted, jobs_left_out };

  std::string name;
  Action action = Action::updated;
  uint64_t docs_written = 0;
  uint64_t doc_write_failures = 0;
  uint64_t local_docs_written = 0;
  std::optional<Error> error;
};

/// Any thread may call these, but only one at a time. They must not throw.
struct MirrorObserver {
  std::function<void(const MirroredDatabase&)> on_database;
  std::function<void(const std::string& name, const Refusal&)> on_refusal;
  /// After each round over every database, with whether none of them failed. This one may throw.
  std::function<void(bool is_whole)> on_sweep;
  /// A live mirror could not list the databases, and will try again.
  std::function<void(const Error&)> on_retry;
};

/// Makes one server or data folder a copy of another.
///
/// A *sweep* visits every database: its settings, its documents, the map of its positions, and last its local
/// documents. Between sweeps, a live mirror copies the documents of those whose `update_seq` has moved. It
/// holds no feed open, so ten thousand databases need no more connections than a few.
class Mirror {
 public:
  /// The servers must outlive it.
  Mirror(Server& source, Server& target, MirrorOptions options, MirrorObserver observer);

  /// Returns when done or stopped. Throws Error if the databases cannot be listed, unless it is live and once
  /// could.
  void run();

  /// Any thread may call these. Stopping saves checkpoints.
  void stop();
  struct Extent {
    uint64_t docs_written = 0;
    /// Of the first sweep, by databases and their changes. Nothing afterwards.
    std::optional<double> fraction;
  };
  Extent extent() const;

 private:
  enum class Depth { documents, everything };
  class Visit;

  void repeat_rounds();
  void round(Depth depth);
  bool is_wanted(const std::string& name) const;
  std::vector<std::string> choose(std::vector<std::string> names, Depth depth);
  void delete_absent(const std::vector<std::string>& at_source, const std::set<std::string>& at_target);
  /// Whether everything was copied. `update_seq` is the source's from beforehand.
  bool visit(MirroredDatabase outcome, Depth depth, const std::string& update_seq);
  void report(const MirroredDatabase& outcome);
  /// Adds to the outcome's counts. Throws unless it completes.
  void replicate(Specification specification, MirroredDatabase& outcome);
  void throw_if_stopped() const;

  Server& source_;
  Server& target_;
  const MirrorOptions options_;
  const MirrorObserver observer_;
  std::atomic<bool> stopped_ = false;

  mutable std::mutex mutex_;
  std::condition_variable stopping_;
  std::set<std::shared_ptr<Replication>> running_;
  /// Each database's `update_seq` from before its last visit that succeeded.
  std::map<std::string, std::string> copied_through_;
  /// The databases in which a revision was passed over.
  std::set<std::string> incomplete_;
  uint64_t docs_written_ = 0;
  size_t databases_ = 0;
  size_t visited_ = 0;
  bool has_swept_ = false;

  std::mutex observer_mutex_;
  Replicator replicator_;
};

}  // namespace coppice::replication
