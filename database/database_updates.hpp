#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/engine.hpp"

namespace coppice {

class Folder;

/// The log behind `_db_updates`: for each database, when it was last created, updated and deleted.
///
/// So that writers pay next to nothing, it is kept in memory, and only the latest deletions are saved. After
/// a restart it begins with those deletions and with every database that exists, and a sequence from before
/// the restart reads from there. So a follower may hear of a database that did not change, but misses none
/// that did. Any thread may call any method.
class DatabaseUpdates {
 public:
  struct Update {
    uint64_t sequence = 0;
    std::string name;
    DatabaseEvent event = DatabaseEvent::updated;
  };

  /// The folder must outlive it.
  explicit DatabaseUpdates(Folder& folder);
  ~DatabaseUpdates();

  /// The first call of these three lists the databases, so it may take long.
  uint64_t latest();
  /// As coppice::parse_since.
  uint64_t parse_since(std::string_view since);
  /// Up to `limit` updates after `from`, or if descending, before it.
  std::vector<Update> read(uint64_t from, size_t limit, Direction direction);

  std::string sequence_text(uint64_t sequence) const;
  /// Calls `listener` after each update, on the committing thread.
  [[nodiscard]] Subscription watch(std::function<void()> listener);

 private:
  class Log;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice
