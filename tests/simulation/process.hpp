#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "database/folder.hpp"
#include "replicator/replicator.hpp"
#include "tests/simulation/disk.hpp"
#include "tests/simulation/network.hpp"

namespace coppice::simulation {

inline constexpr std::string_view database_name = "ledger";

/// One replica, from a start to a crash: a real Folder, server and Replicator. A crash can come in the middle
/// of a call, so the process is not stopped there. It is cut off from the disk and the network instead, and
/// winds down unheard.
class Process {
 public:
  /// Gets what the crash left.
  using OnCrash = std::function<void(Disk)>;

  Process(size_t host, Disk disk, Network& network, OnCrash on_crash);
  /// It must have wound down.
  ~Process();

  /// Calls `action` as this process.
  void use(const std::function<void(const Database&)>& action);
  std::shared_ptr<replication::Replication> replicate(replication::Specification specification);
  Folder& folder() { return *folder_; }
  Server& server();

  void crash();
  /// Each write to a store has one before it, and one after.
  void crash_at_point(size_t count) { points_until_crash_ = count; }
  void pass_crash_point();
  bool has_crashed() const { return has_crashed_; }
  bool has_wound_down() const;

  const size_t host;
  Network& network;
  Disk disk;

 private:
  OnCrash on_crash_;
  /// 0 for no crash.
  size_t points_until_crash_ = 0;
  bool has_crashed_ = false;

  std::optional<Folder> folder_;
  std::optional<Database> database_;
  std::unique_ptr<Server> server_;
  std::optional<replication::Replicator> replicator_{std::in_place};
  std::vector<std::shared_ptr<replication::Replication>> replications_;
};

}  // namespace coppice::simulation
