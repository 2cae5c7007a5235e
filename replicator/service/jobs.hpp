#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "replicator/replicator.hpp"
#include "replicator/service/job_request.hpp"

namespace coppice {
class Cluster;
}

namespace coppice::replication {

class ClusterJobs;

/// Who asked for a job. The database and the document are empty for one from `_replicate`.
struct JobOrigin {
  std::optional<std::string> user;
  std::string database;
  std::string document_id;
};

struct JobEvent {
  /// "added", "started" or "crashed".
  std::string type;
  int64_t time = 0;
  std::string reason;
};

/// A job at one moment. Nothing here holds a credential. Times are seconds since 1970.
struct JobInfo {
  std::string id;
  std::string source;
  std::string target;
  JobOrigin origin;
  bool continuous = false;
  bool use_checkpoints = true;
  bool by_document_ids = false;
  Milliseconds checkpoint_interval = 0;
  int64_t started = 0;
  int64_t updated = 0;
  Status status;
  /// Newest first.
  std::deque<JobEvent> history;
  /// For a job of another node: what write_statistics gave there.
  Json reported_statistics;

  /// CouchDB's statistics, as members of an object that is open, and what write_refused adds.
  void write_statistics(JsonWriter& writer) const;
  /// `refused` and `refused_unlisted`, if there are any.
  void write_refused(JsonWriter& writer) const;
};

/// "name: reason"
std::string explain(const Error& error);

/// A server's running replications, by id. Any thread may call any method.
class Jobs {
 public:
  /// Runs on the replicator's thread once the job has finished: it must only pass the word on.
  using Done = std::function<void(const JobInfo&)>;

  /// `cluster` may be null.
  Jobs(ReadSetting setting, Cluster* cluster);
  ~Jobs();

  /// JobRequest::parse, under the server's settings.
  JobRequest parse(JsonView request, Folder& folder) const {
    return JobRequest::parse(request, folder, setting_);
  }
  /// Starts the job, unless one with its id is running: then `done` waits for that one, whose origin is
  /// returned. Throws Error "service_unavailable" if there are too many. In a cluster, a job that outlasts
  /// its request runs on one node only.
  std::optional<JobOrigin> start(JobRequest request, JobOrigin origin, Done done);
  /// False if there is no such job. It leaves the list at once, and stops at a checkpoint.
  bool cancel(std::string_view id);
  /// False if there is no such job.
  bool retry_refused(std::string_view id);

  std::optional<JobInfo> find(std::string_view id) const;
  /// In the order of their ids.
  std::vector<JobInfo> list() const;

  /// The same four, with the jobs of a cluster's other nodes. They may wait.
  bool cancel_anywhere(std::string_view id);
  bool retry_refused_anywhere(std::string_view id);
  std::optional<JobInfo> find_anywhere(std::string_view id) const;
  std::vector<JobInfo> list_everywhere() const;

 private:
  struct Job {
    JobInfo info;
    std::vector<Done> waiters;
    std::weak_ptr<Replication> replication;
  };

  void on_progress(const std::shared_ptr<Job>& job, const Progress& progress);

  const ReadSetting setting_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Job>, std::less<>> jobs_;
  // It goes after the jobs have stopped, so that no other node starts them sooner.
  std::unique_ptr<ClusterJobs> cluster_;
  // Last, so that it stops every job while the rest is still there to hear of it.
  Replicator replicator_;
};

}  // namespace coppice::replication
