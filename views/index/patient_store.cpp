#include "views/index/patient_store.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>

#include "support/error.hpp"
#include "support/log.hpp"

namespace coppice {
namespace {

using Clock = std::chrono::steady_clock;

/// A small update mostly replaces the pages of the one before, which then need never be written. Only those
/// that follow a write closely wait, so a crash costs no more than this much work.
constexpr std::chrono::milliseconds deferring_time{100};
/// What waits is copied at each write.
constexpr size_t max_deferred_keys = 256;
constexpr size_t max_deferred_bytes = size_t{256} << 10;

/// A null value erases the key.
using Changes = std::map<std::string, std::shared_ptr<const std::string>, std::less<>>;

bool may_pass(const Error& error) {
  return error.name() == "insufficient_storage" || error.name() == "io_error";
}

class ChangedSnapshot final : public Snapshot {
 public:
  ChangedSnapshot(std::shared_ptr<const Snapshot> stored, std::shared_ptr<const Changes> changes)
      : stored_(std::move(stored)), changes_(std::move(changes)) {}

  bool get(std::string_view key, std::string& value) const override {
    const auto change = changes_->find(key);
    if (change == changes_->end()) return stored_->get(key, value);
    if (change->second) value = *change->second;
    return change->second != nullptr;
  }

  void get_many(std::span<const std::string> keys,
                FunctionRef<void(size_t, std::string_view)> visit) const override {
    std::string value;
    for (size_t index = 0; index < keys.size(); ++index) {
      if (get(keys[index], value)) visit(index, value);
    }
  }

  void scan(const KeyRange& range, Direction direction,
            FunctionRef<bool(std::string_view, std::string_view)> visit) const override {
    const bool ascending = direction == Direction::ascending;
    // The next to visit is last.
    std::vector<std::pair<std::string_view, std::string_view>> added;
    for (auto change = changes_->lower_bound(range.begin);
         change != changes_->end() && change->first < range.end; ++change) {
      if (change->second) added.emplace_back(change->first, *change->second);
    }
    if (ascending) std::reverse(added.begin(), added.end());

    bool goes_on = true;
    const auto visit_added_before = [&](std::optional<std::string_view> key) {
      for (; goes_on && !added.empty() && (!key || (added.back().first < *key) == ascending);
           added.pop_back())
        goes_on = visit(added.back().first, added.back().second);
    };
    stored_->scan(range, direction, [&](std::string_view key, std::string_view value) {
      if (changes_->contains(key)) return true;
      visit_added_before(key);
      return goes_on = goes_on && visit(key, value);
    });
    visit_added_before(std::nullopt);
  }

 private:
  std::shared_ptr<const Snapshot> stored_;
  std::shared_ptr<const Changes> changes_;
};

class PatientStore final : public Store {
 public:
  PatientStore(std::unique_ptr<Store> store, size_t max_bytes)
      : store_(std::move(store)), max_bytes_(max_bytes) {}

  ~PatientStore() override {
    try {
      pass_on();
    } catch (...) {
      write_log(LogLevel::debug, "The latest updates of indexes are dropped: " + current_error().reason());
    }
  }
  PatientStore(const PatientStore&) = delete;
  PatientStore& operator=(const PatientStore&) = delete;

  std::shared_ptr<const Snapshot> snapshot() override {
    const std::lock_guard lock(held_mutex_);
    return held_ ? std::make_shared<ChangedSnapshot>(store_->snapshot(), held_) : store_->snapshot();
  }

  void write(const WriteBatch& batch) override {
    const std::lock_guard lock(write_mutex_);
    try {
      if (!cause_ && !may_wait(batch)) {
        pass_on();
        store_->write(batch);
        written_at_ = Clock::now();
        return;
      }
    } catch (const Error& error) {
      if (!may_pass(error)) throw;
      cause_ = error;
    }
    hold(batch);
  }

  void recover() override {
    const std::lock_guard lock(write_mutex_);
    try {
      store_->recover();
      if (cause_) pass_on();
      cause_.reset();
    } catch (const Error& error) {
      if (!may_pass(error)) throw;
    }
  }

  void reclaim(const KeyRange& range) override {
    std::unique_lock lock(write_mutex_);
    pass_on();
    lock.unlock();
    store_->reclaim(range);
  }

  uint64_t disk_size(const KeyRange& range) override { return store_->disk_size(range); }

 private:
  bool may_wait(const WriteBatch& batch) const {
    const size_t keys = batch.size() + (held_ ? held_->size() : 0);
    return !batch.empty() && keys <= max_deferred_keys &&
           held_bytes_ + batch.byte_size() <= max_deferred_bytes &&
           Clock::now() - written_at_ < deferring_time;
  }

  void hold(const WriteBatch& batch) {
    if (cause_ && held_bytes_ + batch.byte_size() > max_bytes_) throw Error(*cause_);
    Changes changes = held_ ? *held_ : Changes();
    for (size_t index = 0; index < batch.size(); ++index) {
      const WriteBatch::Change change = batch[index];
      const auto [place, is_new] = changes.try_emplace(std::string(change.key));
      std::shared_ptr<const std::string>& value = place->second;
      if (is_new) held_bytes_ += change.key.size();
      if (value) held_bytes_ -= value->size();
      value = change.value ? std::make_shared<const std::string>(*change.value) : nullptr;
      if (value) held_bytes_ += value->size();
    }
    const std::lock_guard lock(held_mutex_);
    held_ = std::make_shared<const Changes>(std::move(changes));
  }

  void pass_on() {
    if (!held_) return;
    WriteBatch batch;
    for (const auto& [key, value] : *held_) value ? batch.put(key, *value) : batch.erase(key);
    store_->write(batch);
    held_bytes_ = 0;
    const std::lock_guard lock(held_mutex_);
    held_.reset();
  }

  const std::unique_ptr<Store> store_;
  const size_t max_bytes_;
  std::mutex write_mutex_;
  std::mutex held_mutex_;
  /// Null while no write waits. Changed under both locks, so either will do to read it.
  std::shared_ptr<const Changes> held_;
  size_t held_bytes_ = 0;
  /// Set while the disk refuses writes.
  std::optional<Error> cause_;
  Clock::time_point written_at_;
};

}  // namespace

std::unique_ptr<Store> make_patient_store(std::unique_ptr<Store> store, size_t max_bytes) {
  return std::make_unique<PatientStore>(std::move(store), max_bytes);
}

}  // namespace coppice
