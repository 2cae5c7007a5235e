#pragma once

#include <map>
#include <mutex>
#include <set>

#include "cluster/connections.hpp"
#include "engine/cluster.hpp"
#include "support/background_queue.hpp"

namespace coppice::mongodb {

inline constexpr const char* nodes_collection = "nodes";
inline constexpr const char* claims_collection = "claims";

/// This node's place among the others. Each counts up a number in its own row, and whoever sees that one has
/// stopped ends its transactions and frees its claims. No clocks are compared. Any thread may call any
/// method.
class Membership {
 public:
  /// Joins. Throws Failure.
  explicit Membership(Connections& connections);
  /// Leaves, if the store can be reached.
  ~Membership();
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;

  /// Throws at once if the last beat failed, so that requests do not queue to find out the same.
  void require_contact() const;
  /// MongoDB would leave a dead node's transaction, and so its lock on a database, for over a minute. So each
  /// session is listed before it is used, for another node to end.
  void add_session(std::string_view id);
  bool has_session(std::string_view id) const;

  /// See Cluster::Listener::on_gap.
  void report_gap() { has_gap_ = true; }
  bool take_gap() { return has_gap_.exchange(false); }

  /// See Cluster.
  std::unique_ptr<Claim> claim(std::string_view name, std::string_view note);
  std::map<std::string, Cluster::Claimed, std::less<>> claims(std::string_view prefix);
  bool revoke(std::string_view name);
  bool prompt(std::string_view name);

 private:
  using Clock = std::chrono::steady_clock;
  class HeldClaim;

  struct Peer {
    int64_t beats = 0;
    /// When that count was first seen, and how often since.
    Clock::time_point seen_at = Clock::now();
    int missed = 0;
    std::vector<std::string> sessions;
  };
  using Peers = std::map<std::string, Peer, std::less<>>;
  enum class Row { must_exist, create };

  std::string name() const;
  /// False if the row has gone.
  bool write_row(const std::string& node, Row row);
  void beat();
  void watch_peers();
  Peers read_nodes();
  void bury(const std::string& node, const Peer& peer);
  void sweep_claims();
  bool erase(const char* collection, const Bson& filter);
  void release(const std::string& claim, const std::string& token, std::chrono::milliseconds delay = {});

  Connections& connections_;
  mutable std::mutex mutex_;
  /// Random. A node that was taken for dead comes back under another.
  std::string name_;
  std::set<std::string, std::less<>> sessions_;
  Clock::time_point last_beat_;
  std::atomic<bool> is_out_of_touch_ = false;
  std::atomic<bool> has_gap_ = false;

  /// For the beating thread.
  Peers peers_;
  uint64_t beats_ = 0;

  BackgroundQueue releases_;
  BackgroundQueue beating_;
};

}  // namespace coppice::mongodb
