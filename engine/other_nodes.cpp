#include "engine/other_nodes.hpp"

#include <algorithm>

#include "engine/keys.hpp"
#include "engine/records.hpp"
#include "engine/storage.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

/// Of the keys and values, and of how the cluster's store lays them out.
constexpr uint64_t format_version = 1;
/// About 20 MB.
constexpr size_t max_remembered_identities = 100'000;
constexpr size_t databases_per_read = 500;
/// Where word is slow, the feeds of this many databases do not wait for it.
constexpr size_t recent_databases = 200;

std::string identity_key(uint64_t space) { return make_key(space, KeyKind::state, "identity"); }

std::string setting_or(Engine& engine, std::string_view name, const std::string& initial) {
  return engine.change_setting(name,
                               [&](const std::string& value) { return value.empty() ? initial : value; });
}

}  // namespace

OtherNodes::OtherNodes(Engine& engine, Cluster& cluster) : engine_(engine), cluster_(cluster) {
  recent_setting(opening_setting);
  const std::string format = setting_or(engine, "format", concat(format_version));
  if (parse_integer(format) != format_version) {
    throw Error("unsupported_format",
                concat("The cluster has format ", format, ", and this version of Coppice reads ",
                       format_version, ". Use a newer Coppice."));
  }
  uuid_ = setting_or(engine, "uuid", random_uuid());
  engine.set_setting(opening_setting, random_uuid());
  read_latest({});
  following_ = cluster.follow(*this);
}

void OtherNodes::catch_up(std::span<const std::string_view> databases) {
  note_use(databases);
  std::vector<std::shared_ptr<DocumentStore>> before(databases.size());
  std::transform(databases.begin(), databases.end(), before.begin(),
                 [&](std::string_view name) { return engine_.find_open(name); });
  std::vector<std::shared_ptr<DocumentStore>> to_read = before;
  std::erase(to_read, nullptr);
  read_latest(to_read);

  // Snapshots now have the latest catalog, but a database that it leads to may be on another shard.
  to_read.clear();
  for (size_t index = 0; index < databases.size(); ++index) {
    if (before[index] && !before[index]->is_deleted()) continue;
    if (auto database = engine_.find(databases[index])) to_read.push_back(std::move(database));
  }
  if (!to_read.empty()) read_latest(to_read);
}

void OtherNodes::note_use(std::span<const std::string_view> databases) {
  const std::lock_guard lock(mutex_);
  for (const std::string_view name : databases) {
    const auto known = std::find(recent_.begin(), recent_.end(), name);
    if (known != recent_.end()) recent_.erase(known);
    recent_.emplace_front(name);
    if (recent_.size() > recent_databases) recent_.pop_back();
  }
}

void OtherNodes::on_silence() {
  std::vector<std::shared_ptr<DocumentStore>> open;
  std::unique_lock lock(mutex_);
  for (const std::string& name : recent_) open.push_back(engine_.find_open(name));
  lock.unlock();
  std::erase(open, nullptr);
  read_latest(open);
}

void OtherNodes::read_latest(Databases databases) {
  std::vector<std::string> keys;
  for (const auto& database : databases) keys.push_back(make_key(database->identity().space, KeyKind::state));
  std::unique_lock lock(mutex_);
  const uint64_t turn = ++turns_;
  for (const auto& [name, setting] : settings_)
    keys.push_back(make_key(folder_space, KeyKind::setting, name));
  lock.unlock();

  std::vector<std::string> values(keys.size());
  cluster_.read_latest(keys, [&](size_t index, std::string_view value) { values[index] = value; });

  lock.lock();
  for (size_t index = databases.size(); index < keys.size(); ++index) {
    Setting& setting = settings_.find(key_name(keys[index]))->second;
    if (turn > setting.turn) setting = {std::move(values[index]), turn};
  }
  lock.unlock();
  for (size_t index = 0; index < databases.size(); ++index) {
    if (values[index].empty()) {
      engine_.hear_of_removal(databases[index]->identity());
    } else {
      databases[index]->adopt(decode_state(values[index]));
    }
  }
}

std::string OtherNodes::recent_setting(std::string_view name) {
  std::unique_lock lock(mutex_);
  auto found = settings_.find(name);
  if (found == settings_.end()) found = settings_.emplace(name, Setting()).first;
  if (found->second.turn == 0) {
    lock.unlock();
    read_latest({});
    lock.lock();
  }
  return found->second.value;
}

Subscription OtherNodes::watch_settings(std::function<void()> listener) {
  return settings_changed_.subscribe(std::move(listener));
}

void OtherNodes::put_identity(Transaction& transaction, const DatabaseIdentity& database) {
  std::string bytes;
  put_sized(bytes, database.name);
  transaction.put(identity_key(database.space), bytes + encode_identity(database));
}

void OtherNodes::on_change(std::string_view key, std::optional<std::string_view> value) {
  ByteReader reader(key);
  const uint64_t space = reader.ordered();
  const auto kind = static_cast<KeyKind>(reader.byte());
  if (kind == KeyKind::database) return hear_of_catalog(reader.rest(), value);
  if (kind == KeyKind::state && value) return hear_of_commit(space, decode_state(*value));
  std::unique_lock lock(mutex_);
  if (kind == KeyKind::state) opened_at_.erase(space);
  if (kind != KeyKind::setting || !settings_.contains(reader.rest())) return;
  lock.unlock();
  read_latest({});
  settings_changed_.notify();
}

void OtherNodes::hear_of_catalog(std::string_view name, std::optional<std::string_view> entry) {
  // The word is old, and what is open under this name may be a later database, so the store is asked.
  const std::shared_ptr<DocumentStore> open = engine_.find_open(name);
  if (open) read_latest({&open, 1});
  if (entry) return engine_.storage().announce(decode_identity(name, *entry), DatabaseEvent::created);
  if (!open || !open->is_deleted())
    engine_.storage().announce({.name = std::string(name)}, DatabaseEvent::deleted);
}

void OtherNodes::hear_of_commit(uint64_t space, const DatabaseState& state) {
  if (state.commit_count == 0) return;
  const std::optional<DatabaseIdentity> identity = identity_of(space);
  if (!identity) return;
  const std::shared_ptr<DocumentStore> open = engine_.find_open(identity->name);
  const bool is_announced = open && open->identity().space == space && open->adopt(state);
  if (!is_announced && (!open || precedes_opening(space, state)))
    engine_.storage().announce(*identity, DatabaseEvent::updated);
}

void OtherNodes::note_opened(const DocumentStore& database) {
  const uint64_t commit_count = database.state().commit_count;
  const std::lock_guard lock(mutex_);
  uint64_t& opened_at = opened_at_[database.identity().space];
  opened_at = std::max(opened_at, commit_count);
}

bool OtherNodes::precedes_opening(uint64_t space, const DatabaseState& state) {
  const std::lock_guard lock(mutex_);
  const auto opened = opened_at_.find(space);
  if (opened == opened_at_.end()) return false;
  if (state.commit_count <= opened->second) return true;
  opened_at_.erase(opened);
  return false;
}

std::optional<DatabaseIdentity> OtherNodes::identity_of(uint64_t space) {
  if (const auto known = identities_.find(space); known != identities_.end()) return known->second;
  std::string bytes;
  if (!engine_.storage().store->snapshot()->get(identity_key(space), bytes)) return std::nullopt;
  ByteReader reader(bytes);
  const std::string_view name = reader.sized();
  if (identities_.size() >= max_remembered_identities) identities_.clear();
  return identities_[space] = decode_identity(name, reader.rest());
}

void OtherNodes::on_gap() {
  const std::vector<std::shared_ptr<DocumentStore>> open = engine_.open_databases();
  Databases rest = open;
  do {
    const Databases next = rest.first(std::min(rest.size(), databases_per_read));
    read_latest(next);
    rest = rest.subspan(next.size());
  } while (!rest.empty());
  settings_changed_.notify();
  engine_.resume_clearing();
}

}  // namespace coppice
