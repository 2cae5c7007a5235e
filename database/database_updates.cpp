#include "database/database_updates.hpp"

#include <array>
#include <map>
#include <mutex>
#include <unordered_map>

#include "database/folder.hpp"
#include "database/sequence_text.hpp"
#include "engine/deletion_log.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace coppice {

class DatabaseUpdates::Log {
 public:
  void record(const std::string& name, DatabaseEvent event) {
    Databases::value_type& database = *databases_.try_emplace(name).first;
    uint64_t& sequence = database.second[static_cast<size_t>(event)];
    forget(sequence);
    sequence = ++latest_;
    entries_.emplace_hint(entries_.end(), sequence, Entry{&database.first, event});
    if (event != DatabaseEvent::deleted) return;
    deletions_.emplace(sequence, name);
    // A database that exists has its entries for as long as it does. This bounds those of the rest.
    if (deletions_.size() > remembered_deletions) forget_oldest_deletion();
  }

  bool has(const std::string& name, DatabaseEvent event) const {
    const auto found = databases_.find(name);
    return found != databases_.end() && found->second[static_cast<size_t>(event)] != 0;
  }

  uint64_t latest() const { return latest_; }

  std::vector<Update> read(uint64_t from, size_t limit, Direction direction) const {
    const bool ascending = direction == Direction::ascending;
    auto next = ascending ? entries_.upper_bound(from) : entries_.lower_bound(from);
    std::vector<Update> updates;
    while (updates.size() < limit && next != (ascending ? entries_.end() : entries_.begin())) {
      const auto& [sequence, entry] = *(ascending ? next++ : --next);
      updates.push_back({sequence, *entry.name, entry.event});
    }
    return updates;
  }

 private:
  /// The sequence of each kind of event, or 0.
  using Databases = std::unordered_map<std::string, std::array<uint64_t, 3>>;
  struct Entry {
    const std::string* name;
    DatabaseEvent event;
  };

  void forget(uint64_t& sequence) {
    entries_.erase(sequence);
    deletions_.erase(sequence);
    sequence = 0;
  }

  void forget_oldest_deletion() {
    const uint64_t deleted_at = deletions_.begin()->first;
    const auto database = databases_.find(deletions_.begin()->second);
    for (uint64_t& sequence : database->second) {
      if (sequence <= deleted_at) forget(sequence);
    }
    if (database->second == Databases::mapped_type{}) databases_.erase(database);
  }

  Databases databases_;
  std::map<uint64_t, Entry> entries_;
  std::map<uint64_t, std::string> deletions_;
  uint64_t latest_ = 0;
};

struct DatabaseUpdates::State {
  explicit State(Folder& folder) : engine(folder.engine()) {
    for (const std::string& name : logged_deletions(engine)) log.record(name, DatabaseEvent::deleted);
    restored = log.latest();
    events = folder.watch(
        [this](const DatabaseIdentity& database, DatabaseEvent event) { record(database.name, event); });
  }

  void record(const std::string& name, DatabaseEvent event) {
    {
      const std::lock_guard lock(mutex);
      log.record(name, event);
    }
    changed.notify();
  }

  /// Puts the databases that were there at the start between the saved deletions and this run's events. No
  /// reader has seen a sequence yet, so they can still be renumbered.
  void add_older_databases() {
    std::vector<std::string> names;
    engine.list({}, [&](const DatabaseIdentity& database) {
      names.push_back(database.name);
      return true;
    });
    const std::lock_guard lock(mutex);
    Log whole;
    const std::vector<Update> known = log.read(0, SIZE_MAX, Direction::ascending);
    auto next = known.begin();
    for (; next != known.end() && next->sequence <= restored; ++next) whole.record(next->name, next->event);
    for (const std::string& name : names) {
      if (log.has(name, DatabaseEvent::created)) continue;
      whole.record(name, DatabaseEvent::created);
      whole.record(name, DatabaseEvent::updated);
    }
    for (; next != known.end(); ++next) whole.record(next->name, next->event);
    log = std::move(whole);
  }

  std::unique_lock<std::mutex> lock_for_reading() {
    const std::lock_guard first_reader(completion_mutex);
    if (!is_complete) add_older_databases();
    is_complete = true;
    return std::unique_lock(mutex);
  }

  Engine& engine;
  const std::string instance = random_uuid();
  Signal changed;
  std::mutex completion_mutex;
  bool is_complete = false;

  std::mutex mutex;
  Log log;
  uint64_t restored = 0;

  // Last, so that it stops first.
  Subscription events;
};

DatabaseUpdates::DatabaseUpdates(Folder& folder) : state_(std::make_unique<State>(folder)) {}

DatabaseUpdates::~DatabaseUpdates() = default;

uint64_t DatabaseUpdates::latest() {
  const auto lock = state_->lock_for_reading();
  return state_->log.latest();
}

uint64_t DatabaseUpdates::parse_since(std::string_view since) {
  return parse_sequence_text(since, state_->instance, latest());
}

std::vector<DatabaseUpdates::Update> DatabaseUpdates::read(uint64_t from, size_t limit, Direction direction) {
  const auto lock = state_->lock_for_reading();
  return state_->log.read(from, limit, direction);
}

std::string DatabaseUpdates::sequence_text(uint64_t sequence) const {
  return concat(sequence, '-', state_->instance);
}

Subscription DatabaseUpdates::watch(std::function<void()> listener) {
  return state_->changed.subscribe(std::move(listener));
}

}  // namespace coppice
