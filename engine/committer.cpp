#include "engine/committer.hpp"

#include <algorithm>
#include <utility>

#include "support/log.hpp"

namespace coppice {
namespace {

using Clock = std::chrono::steady_clock;

// Past these a group has long since paid for its fsync, and its first writer would wait for nothing.
constexpr size_t max_group_bytes = size_t{512} << 10;
constexpr size_t max_group_jobs = 512;
// A writer that has been answered is often back within microseconds. Going on without it would split the
// writers into two groups that take turns, each with its own fsync.
constexpr Clock::duration max_wait_for_writers = std::chrono::microseconds(250);
constexpr size_t searches_worth_indexing = 8;
// A commit to a shared store mostly waits for the network.
constexpr size_t shared_store_threads = 32;

/// One failed listener must not keep the other writers from hearing.
void call_and_log_failure(FunctionRef<void()> action) {
  try {
    action();
  } catch (...) {
    write_log(LogLevel::error, "A step after a commit failed: " + current_error().reason());
  }
}

}  // namespace

bool Transaction::get(std::string_view key, std::string& value) {
  const auto change = uncommitted(key);
  if (!change) return snapshot_->get(key, value);
  if (change->value) value = *change->value;
  return change->value.has_value();
}

bool Transaction::get_and_lock(std::string_view key, std::string& value) {
  return uncommitted(key) ? get(key, value) : snapshot_->get_and_lock(key, value);
}

void Transaction::get_many(std::span<const std::string> keys,
                           FunctionRef<void(size_t, std::string_view)> visit) {
  std::vector<bool> changed(keys.size());
  size_t changed_count = 0;
  for (size_t index = 0; index < keys.size() && !batch_.empty(); ++index) {
    const auto change = uncommitted(keys[index]);
    if (!change) continue;
    changed[index] = true;
    ++changed_count;
    if (change->value) visit(index, std::string(*change->value));
  }
  if (changed_count == keys.size()) return;
  snapshot_->get_many(keys, [&](size_t index, std::string_view value) {
    if (!changed[index]) visit(index, value);
  });
}

std::optional<Error> Transaction::apply(const std::function<void(Transaction&)>& job) {
  const size_t changes_before = batch_.size();
  const size_t actions_before = actions_.size();
  try {
    job(*this);
    return std::nullopt;
  } catch (...) {
    batch_.truncate(changes_before);
    actions_.resize(actions_before);
    if (indexed_ > changes_before) {
      latest_.clear();
      indexed_ = 0;
    }
    return current_error();
  }
}

std::optional<WriteBatch::Change> Transaction::uncommitted(std::string_view key) {
  if (!batch_.empty() && ++searches_ <= searches_worth_indexing) {
    for (size_t index = batch_.size(); index-- > 0;) {
      if (const WriteBatch::Change change = batch_[index]; change.key == key) return change;
    }
    return std::nullopt;
  }
  for (; indexed_ < batch_.size(); ++indexed_) latest_[std::string(batch_[indexed_].key)] = indexed_;
  const auto found = latest_.find(key);
  if (found == latest_.end()) return std::nullopt;
  return batch_[found->second];
}

Committer::Committer(Store& store)
    : store_(store), is_shared_(store.is_shared()), threads_(is_shared_ ? shared_store_threads : 1) {}

void Committer::submit(SpaceJob job, Done done) {
  if (Lane* const lane = enqueue(job.space, {std::move(job.apply), std::move(done)}))
    commit_in_background(*lane);
}

void Committer::run(SpaceJob job) {
  struct Outcome {
    std::mutex mutex;
    std::condition_variable arrived;
    bool done = false;
    std::optional<Error> error;
  } outcome;
  const auto done = [&outcome](std::optional<Error> error) {
    const std::lock_guard lock(outcome.mutex);
    outcome.error = std::move(error);
    outcome.done = true;
    outcome.arrived.notify_one();
  };

  if (Lane* const lane = enqueue(job.space, {std::move(job.apply), done})) {
    commit_group(*lane);
    if (keep_turn(*lane)) commit_in_background(*lane);
  }
  std::unique_lock lock(outcome.mutex);
  outcome.arrived.wait(lock, [&] { return outcome.done; });
  if (outcome.error) throw std::move(*outcome.error);
}

Committer::Lane* Committer::enqueue(uint64_t space, Request request) {
  if (!is_shared_) space = 0;
  const std::lock_guard lock(mutex_);
  Lane& lane = lanes_[space];
  lane.space = space;
  lane.queue.push_back(std::move(request));
  if (lane.queue.size() == lane.expected_writers) lane.all_arrived.notify_one();
  return std::exchange(lane.committing, true) ? nullptr : &lane;
}

bool Committer::dequeue(Lane& lane, std::vector<Request>& group) {
  const std::lock_guard lock(mutex_);
  if (lane.queue.empty() || group.size() >= max_group_jobs) return false;
  group.push_back(std::move(lane.queue.front()));
  lane.queue.pop_front();
  return true;
}

void Committer::requeue(Lane& lane, std::vector<Request>& group) {
  const std::lock_guard lock(mutex_);
  for (; !group.empty(); group.pop_back()) lane.queue.push_front(std::move(group.back()));
}

bool Committer::keep_turn(Lane& lane) {
  const std::lock_guard lock(mutex_);
  if (!lane.queue.empty()) return true;
  lane.committing = false;
  if (is_shared_) lanes_.erase(uint64_t{lane.space});
  return false;
}

void Committer::commit_in_background(Lane& lane) {
  threads_.post([this, &lane] {
    do {
      commit_group(lane);
      // There may be more lanes than threads, so they take turns.
      if (is_shared_) return keep_turn(lane) ? commit_in_background(lane) : void();
    } while (keep_turn(lane));
  });
}

void Committer::expect_writers_back(Lane& lane, size_t group_size, Clock::duration commit_time) {
  const std::lock_guard lock(mutex_);
  lane.expected_writers = std::min(group_size + lane.queue.size(), max_group_jobs);
  lane.expected_by = Clock::now() + std::min(commit_time, max_wait_for_writers);
}

void Committer::await_expected_writers(Lane& lane) {
  std::unique_lock lock(mutex_);
  if (Clock::now() >= lane.expected_by) return;
  lane.all_arrived.wait_until(lock, lane.expected_by,
                              [&] { return lane.queue.size() >= lane.expected_writers; });
}

void Committer::commit_group(Lane& lane) {
  await_expected_writers(lane);
  const Clock::time_point start = Clock::now();
  Transaction transaction;
  std::vector<Request> group;
  std::optional<Error> failure;
  try {
    store_.transact([&](const Snapshot& snapshot) -> const WriteBatch& {
      if (!group.empty()) {
        requeue(lane, group);
        transaction = {};
      }
      transaction.snapshot_ = &snapshot;
      while (transaction.batch_.byte_size() < max_group_bytes && dequeue(lane, group))
        group.back().error = transaction.apply(group.back().job);
      return transaction.batch_;
    });
    for (const auto& action : transaction.actions_) call_and_log_failure(action);
  } catch (...) {
    failure = current_error();
    // If no job could even begin, those that wait fail too.
    for (bool more = group.empty(); more;) more = dequeue(lane, group);
  }
  expect_writers_back(lane, group.size(), Clock::now() - start);
  // A writer that has been told may close everything, so let go of what the jobs hold first.
  transaction.actions_.clear();
  for (Request& request : group) {
    request.job = nullptr;
    call_and_log_failure([&] { request.done(failure ? failure : std::move(request.error)); });
  }
}

}  // namespace coppice
