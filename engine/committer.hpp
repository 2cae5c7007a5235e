#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "engine/store.hpp"
#include "support/error.hpp"
#include "support/thread_pool.hpp"

namespace coppice {

/// A job's view of the store: what is committed, beneath the changes of its own and of earlier jobs.
class Transaction {
 public:
  bool get(std::string_view key, std::string& value);
  /// See Snapshot::get_and_lock.
  bool get_and_lock(std::string_view key, std::string& value);
  void get_many(std::span<const std::string> keys,
                FunctionRef<void(size_t index, std::string_view value)> visit);
  void put(std::string_view key, std::string_view value) { batch_.put(key, value); }
  void erase(std::string_view key) { batch_.erase(key); }
  /// Runs `action` once the changes are durable, in commit order, and before any writer is told.
  void after_commit(std::function<void()> action) { actions_.push_back(std::move(action)); }

 private:
  friend class Committer;

  /// Undoes the job if it throws.
  std::optional<Error> apply(const std::function<void(Transaction&)>& job);
  std::optional<WriteBatch::Change> uncommitted(std::string_view key);

  struct KeyHash {
    using is_transparent = void;
    size_t operator()(std::string_view key) const { return std::hash<std::string_view>()(key); }
  };

  const Snapshot* snapshot_ = nullptr;
  WriteBatch batch_;
  std::vector<std::function<void()>> actions_;
  // Each key's latest change among the first `indexed_`. Only a read extends it, and the first few search the
  // batch instead, so a bulk write has none.
  std::unordered_map<std::string, size_t, KeyHash, std::equal_to<>> latest_;
  size_t indexed_ = 0;
  size_t searches_ = 0;
};

/// A job that changes only one space.
struct SpaceJob {
  uint64_t space = 0;
  std::function<void(Transaction&)> apply;
};

/// Puts all writes in one order. Jobs that are waiting run one after another, and then share one write to the
/// store and so one fsync. A job that throws leaves no trace. Any thread may call any method, but not from a
/// job, an action or a `done`.
///
/// In a shared store, each space has an order of its own, so that a commit stays on one shard and waits for
/// no other database. A job may then run more than once, and only the last run counts.
class Committer {
 public:
  using Job = std::function<void(Transaction&)>;
  using Done = std::function<void(std::optional<Error>)>;

  explicit Committer(Store& store);

  /// Returns at once. `done` runs on the committing thread.
  void submit(SpaceJob job, Done done);
  /// Returns once the job is durable, or throws. With nobody ahead, it commits on the calling thread.
  void run(SpaceJob job);
  void run(Job job) { run({.apply = std::move(job)}); }

 private:
  struct Request {
    Job job;
    Done done;
    std::optional<Error> error;
  };
  struct Lane {
    uint64_t space = 0;
    std::deque<Request> queue;
    bool committing = false;
    /// How many writers were in the last group or behind it, and until when they are waited for.
    size_t expected_writers = 0;
    std::chrono::steady_clock::time_point expected_by;
    std::condition_variable all_arrived;
  };

  /// Queues the request. Returns its lane if no thread was committing there, so that the caller must see to
  /// it.
  Lane* enqueue(uint64_t space, Request request);
  /// Moves the lane's next request to the end of `group`. False if there is none, or the group is full.
  bool dequeue(Lane& lane, std::vector<Request>& group);
  void requeue(Lane& lane, std::vector<Request>& group);
  /// Called by the committing thread between groups. False if nothing is left, which ends its turn.
  bool keep_turn(Lane& lane);
  void commit_in_background(Lane& lane);
  void commit_group(Lane& lane);
  void expect_writers_back(Lane& lane, size_t group_size, std::chrono::steady_clock::duration commit_time);
  void await_expected_writers(Lane& lane);

  Store& store_;
  const bool is_shared_;
  std::mutex mutex_;
  /// A store that is not shared has one. Another has one for each space that is being written.
  std::map<uint64_t, Lane> lanes_;
  ThreadPool threads_;
};

}  // namespace coppice
