#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "engine/store.hpp"

namespace coppice {

/// A Bloom filter of one database's ids, so that a write of a new document need not look for its tree.
/// LevelDB answers many look-ups of absent keys by compacting every level, which costs more than the writes
/// do. Only a database that is growing gets one. It is for the committing thread alone.
class KnownIds {
 public:
  /// False only if the database has never held the id.
  bool may_hold(std::string_view id) const;
  /// Must be called for every new id before its commit, which may then fail.
  void add(std::string_view id);

  /// Called between commits. If a new filter is due, returns the task that fills it, for any thread to run.
  std::function<void()> plan(Store& store, uint64_t space, uint64_t id_count);

 private:
  struct Filter {
    explicit Filter(uint64_t id_capacity);
    void add(std::string_view id);
    bool may_hold(std::string_view id) const;

    const uint64_t capacity;
    std::vector<std::atomic<uint64_t>> words;
    std::atomic<bool> filled = false;
  };

  std::shared_ptr<Filter> current_;
  /// Takes the new ids while a scan gives it the old ones.
  std::shared_ptr<Filter> next_;
  uint64_t added_ = 0;
};

}  // namespace coppice
