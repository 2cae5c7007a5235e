#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>

#include "support/background_queue.hpp"

namespace coppice {

class Folder;

/// Settles in the background the conflicts that no write is about to: those that stood before a rule came,
/// and those whose merge a crash or a failure cut off. The index of conflicts is its only record, so a
/// database that has any is gone through once after each start. Any thread may call any method.
class MergeQueue {
 public:
  explicit MergeQueue(Folder& folder) : folder_(folder) {}

  /// Goes through the database's conflicts from the id `start` on. It is quick.
  void request(const std::string& database, std::string start = {}, std::chrono::milliseconds delay = {});
  /// Waits for the page in progress. Later requests are dropped.
  void stop() { queue_.stop(); }

 private:
  void settle_next_page(const std::string& database);

  Folder& folder_;
  std::mutex mutex_;
  /// Each database that waits has one task in the queue.
  std::map<std::string, std::string> starts_;
  BackgroundQueue queue_;
};

}  // namespace coppice
