#pragma once

#include <array>
#include <mutex>
#include <span>
#include <string>

#include "database/database.hpp"
#include "support/background_queue.hpp"

namespace coppice {

/// Brings the index of access in line with a new function. The backlog is part of a database's state, so the
/// work goes on after a restart, and whoever needs the index sooner lends a hand. Any thread that may run
/// scripts may call any method.
class Reindexing {
 public:
  explicit Reindexing(Folder& folder) : folder_(folder) {}

  /// Works off the database's backlog in the background. It is quick, and any thread may call it.
  void request(const std::string& database, std::chrono::milliseconds delay = {});
  /// Waits for the step in progress. Later requests are dropped.
  void stop() { queue_.stop(); }

  /// Takes some tens of milliseconds off the backlog. False if there is none.
  bool step(const Database& database);
  /// A reader in which the index is complete.
  DocumentReader finish(const Database& database);
  /// Does these documents out of turn.
  static void refresh(const Database& database, std::span<const std::string_view> ids);

 private:
  Folder& folder_;
  /// So that helpers take turns instead of doing the same step. Databases share them by their spaces.
  std::array<std::mutex, 16> turns_;
  BackgroundQueue queue_;
};

}  // namespace coppice
