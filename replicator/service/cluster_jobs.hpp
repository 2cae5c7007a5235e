#pragma once

#include "engine/cluster.hpp"
#include "replicator/service/jobs.hpp"
#include "support/background_queue.hpp"

namespace coppice::replication {

/// Keeps each lasting job to one node of a cluster, by a claim whose note tells the other nodes how it is
/// going. Any thread may call any method, and each may wait for the cluster.
class ClusterJobs {
 public:
  /// Both must outlive it.
  ClusterJobs(Cluster& cluster, Jobs& jobs) : cluster_(cluster), jobs_(jobs) {}
  /// Leaves the jobs alone from now on. It keeps their claims until it is destroyed.
  void stop() { queue_.stop(); }

  /// Nothing if this node may run the job. Otherwise who asked for it on another node, and then `done` is
  /// called once it no longer runs there.
  std::optional<JobOrigin> claim(const JobInfo& job, const Jobs::Done& done);

  /// The jobs of other nodes, as they were a moment ago.
  std::optional<JobInfo> find(std::string_view id);
  std::vector<JobInfo> list() { return elsewhere({}); }
  /// These are false if no node has the job. Its node acts within a second.
  bool revoke(std::string_view id);
  bool retry_refused(std::string_view id);

 private:
  using Clock = std::chrono::steady_clock;
  using Claims = std::map<std::string, Cluster::Claimed, std::less<>>;

  struct Held {
    std::unique_ptr<Claim> claim;
    std::string note;
    Clock::time_point described_at;
    /// When its job was last known to run, or to be about to.
    Clock::time_point needed_at;
    uint64_t prompts = 0;
  };
  struct Waiter {
    JobInfo job;
    Jobs::Done done;
  };

  /// The caller holds the mutex. False if another node has it.
  bool take(const JobInfo& job, Held& held);
  std::vector<JobInfo> elsewhere(std::string_view id_prefix);
  void tend_soon();
  void tend();
  void stop_lapsed();
  /// False once the claim is over.
  bool tend_claim(const std::string& id, Held& held, const Claims& claims);

  Cluster& cluster_;
  Jobs& jobs_;
  std::mutex mutex_;
  std::map<std::string, Held, std::less<>> held_;
  std::vector<Waiter> waiters_;
  bool will_tend_ = false;
  BackgroundQueue queue_;
};

}  // namespace coppice::replication
