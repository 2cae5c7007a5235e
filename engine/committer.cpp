#include "engine/committer.hpp"

#include <condition_variable>
#include <utility>

#include "support/log.hpp"

namespace coppice {
namespace {

// Past these a group has long since paid for its fsync, and its first writer would wait for nothing.
constexpr size_t max_group_bytes = size_t{512} << 10;
constexpr size_t max_group_jobs = 512;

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
  for (; indexed_ < batch_.size(); ++indexed_) latest_[std::string(batch_[indexed_].key)] = indexed_;
  const auto found = latest_.find(key);
  if (found == latest_.end()) return std::nullopt;
  return batch_[found->second];
}

void Committer::submit(Job job, Done done) {
  if (enqueue({std::move(job), std::move(done)})) commit_in_background();
}

void Committer::run(Job job) {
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

  if (enqueue({std::move(job), done})) {
    commit_group();
    if (keep_turn()) commit_in_background();
  }
  std::unique_lock lock(outcome.mutex);
  outcome.arrived.wait(lock, [&] { return outcome.done; });
  if (outcome.error) throw std::move(*outcome.error);
}

bool Committer::enqueue(Request request) {
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(request));
  return !std::exchange(committing_, true);
}

std::optional<Committer::Request> Committer::dequeue() {
  const std::lock_guard lock(mutex_);
  if (queue_.empty()) return std::nullopt;
  Request request = std::move(queue_.front());
  queue_.pop_front();
  return request;
}

bool Committer::keep_turn() {
  const std::lock_guard lock(mutex_);
  committing_ = !queue_.empty();
  return committing_;
}

void Committer::commit_in_background() {
  thread_.post([this] {
    do {
      commit_group();
    } while (keep_turn());
  });
}

void Committer::commit_group() {
  Transaction transaction;
  std::optional<Error> failure;
  try {
    store_.recover();
    transaction.snapshot_ = store_.snapshot();
  } catch (...) {
    failure = current_error();
  }

  std::vector<Request> group;
  while (transaction.batch_.byte_size() < max_group_bytes && group.size() < max_group_jobs) {
    std::optional<Request> request = dequeue();
    if (!request) break;
    if (!failure) request->error = transaction.apply(request->job);
    group.push_back(std::move(*request));
  }
  transaction.snapshot_.reset();

  try {
    if (!transaction.batch_.empty()) store_.write(transaction.batch_);
    for (const auto& action : transaction.actions_) call_and_log_failure(action);
  } catch (...) {
    failure = current_error();
  }
  // A writer that has been told may close everything, so let go of what the jobs hold first.
  transaction.actions_.clear();
  for (Request& request : group) {
    request.job = nullptr;
    call_and_log_failure([&] { request.done(failure ? failure : std::move(request.error)); });
  }
}

}  // namespace coppice
