#pragma once

#include <functional>

#include "http/dashboard_file.hpp"

namespace coppice {
class DatabaseUpdates;
class Folder;
class SyncClients;
class ThreadPool;
namespace replication {
class Scheduler;
}
}  // namespace coppice

namespace coppice::http {

class Authenticator;
class Config;
class Stats;

/// The parts of a running server that routes reach. Server owns them, and they outlive every request.
struct Services {
  Folder& folder;
  Config& config;
  Authenticator& authenticator;
  Stats& stats;
  /// Where handlers that may wait are run.
  ThreadPool& pool;
  replication::Scheduler& scheduler;
  DatabaseUpdates& database_updates;
  SyncClients& clients;
  DashboardFiles dashboard;
  /// Reads the configuration file again. Throws if it cannot.
  std::function<void()> reload_config;
};

}  // namespace coppice::http
