#pragma once

#include <deque>
#include <functional>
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

  std::shared_ptr<const Snapshot> snapshot_;
  WriteBatch batch_;
  std::vector<std::function<void()>> actions_;
  // Each key's latest change among the first `indexed_`. Only a read extends it, so a lone bulk write has
  // none.
  std::unordered_map<std::string, size_t, KeyHash, std::equal_to<>> latest_;
  size_t indexed_ = 0;
};

/// Puts all writes in one order. Jobs that are waiting run one after another, and then share one write to the
/// store and so one fsync. A job that throws leaves no trace. Any thread may call any method, but not from a
/// job, an action or a `done`.
class Committer {
 public:
  using Job = std::function<void(Transaction&)>;
  using Done = std::function<void(std::optional<Error>)>;

  explicit Committer(Store& store) : store_(store) {}

  /// Returns at once. `done` runs on the committing thread.
  void submit(Job job, Done done);
  /// Returns once the job is durable, or throws. With nobody ahead, it commits on the calling thread.
  void run(Job job);

 private:
  struct Request {
    Job job;
    Done done;
    std::optional<Error> error;
  };

  /// Queues the request. True if no thread was committing, so that the caller must see to it.
  bool enqueue(Request request);
  std::optional<Request> dequeue();
  /// Called by the committing thread between groups. False if nothing is left, which ends its turn.
  bool keep_turn();
  void commit_in_background();
  void commit_group();

  Store& store_;
  std::mutex mutex_;
  std::deque<Request> queue_;
  bool committing_ = false;
  ThreadPool thread_{1};
};

}  // namespace coppice
