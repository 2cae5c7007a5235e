#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "support/thread_pool.hpp"
#include "views/index/index_set.hpp"
#include "views/index/index_storage.hpp"
#include "views/index/row_watchers.hpp"

namespace coppice {

/// What the updates of a data folder's indexes share.
struct UpdateResources {
  std::string spool_folder;
  size_t memory_divisor = 1;
  /// Null unless other nodes update the indexes too.
  Cluster* cluster = nullptr;
  RowWatchers watchers;
  ThreadPool helpers{core_count()};
  std::atomic<size_t> running = 0;
  std::atomic<bool> stopping = false;
};

/// One index of one database. One thread at a time updates it, and any number read it meanwhile.
class Index {
 public:
  /// Takes up the stored index, unless it does not fit the database or the collator.
  Index(std::shared_ptr<IndexStorage> storage, UpdateResources& resources, const DocumentStore& database,
        const IndexDefinition& definition);

  /// Call it before reading a shared index, which another node may have changed.
  void refresh(const DocumentStore& database, const IndexDefinition& definition, Freshness freshness);
  IndexReader reader() const;
  bool covers(const DatabaseState& database) const;

  /// Returns once the index covers the database as it is now.
  void update(const DocumentStore& database, const IndexDefinition& definition);
  /// Updates it on this thread alone, for a short turn, and gives way to `update`. True if it needs another.
  bool update_in_background(const DocumentStore& database, const IndexDefinition& definition);
  /// Whether the last update threw. Trying again unasked would only waste the same time.
  bool has_failed() const { return failed_; }

  /// For the owner to keep from queueing the same work twice.
  std::atomic<bool> update_queued = false;
  std::atomic<bool> compacting = false;

  IndexInfo info() const;
  std::optional<IndexTask> task() const;
  void reclaim_space();

 private:
  enum class Urgency { awaited, background };
  class Pass;

  std::shared_ptr<const IndexState> state() const;
  /// Has the pages of `state()`.
  std::shared_ptr<const Snapshot> snapshot() const;
  void load(const DocumentStore& database, const IndexDefinition& definition);
  /// The same, and tells the watchers if another node has changed it.
  void reload(const DocumentStore& database, const IndexDefinition& definition);
  /// `snapshot` is null unless the index is shared.
  void show(IndexState stored, std::shared_ptr<const Snapshot> snapshot);
  void start_anew(const DocumentStore& database, const IndexDefinition& definition, const IndexState* old);
  void update_shared(const DocumentStore& database, const IndexDefinition& definition,
                     const DatabaseState& wanted);
  /// False if another node is updating it.
  bool run_shared_pass(const DocumentStore& database, const IndexDefinition& definition,
                       const DatabaseState& wanted, Urgency urgency);
  void run_pass(const DocumentStore& database, const IndexDefinition& definition, Urgency urgency);
  /// Lets `write` store a new state, and then shows it to readers.
  void publish(IndexState& next, FunctionRef<void()> write);

  std::shared_ptr<IndexStorage> storage_;
  UpdateResources& resources_;
  IndexName name_;

  /// Taken before update_mutex_.
  std::mutex refresh_mutex_;
  std::mutex update_mutex_;
  std::atomic<uint64_t> waiting_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<uint64_t> replaced_bytes_ = 0;

  mutable std::mutex mutex_;
  std::shared_ptr<const IndexState> state_;
  /// Set while a commit may be removing pages that `state_` still leads to: in a shared index, always.
  std::shared_ptr<const Snapshot> before_commit_;
  std::chrono::steady_clock::time_point shown_at_;
  std::optional<IndexTask> task_;
};

}  // namespace coppice
