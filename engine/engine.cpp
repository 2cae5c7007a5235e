#include "engine/engine.hpp"

#include <chrono>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "engine/compaction.hpp"
#include "engine/data_folder.hpp"
#include "engine/deletion_log.hpp"
#include "engine/keys.hpp"
#include "engine/other_nodes.hpp"
#include "engine/partial_content.hpp"
#include "engine/records.hpp"
#include "engine/storage.hpp"
#include "support/encoding.hpp"
#include "support/random.hpp"

namespace coppice {
namespace {

constexpr size_t instance_bytes = 6;

std::string catalog_key(std::string_view name) { return make_key(folder_space, KeyKind::database, name); }

uint64_t next_space(Transaction& transaction) {
  std::string bytes;
  const bool found = transaction.get(make_key(folder_space, KeyKind::next_space), bytes);
  return found ? ByteReader(bytes).varint() : folder_space + 1;
}

uint64_t take_space(Transaction& transaction) {
  const uint64_t space = next_space(transaction);
  std::string bytes;
  put_varint(bytes, space + 1);
  transaction.put(make_key(folder_space, KeyKind::next_space), bytes);
  return space;
}

uint64_t seconds_since_1970() {
  return static_cast<uint64_t>(std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()));
}

std::unique_ptr<BlobStore> open_blobs(const DataFolder& folder, const EngineOptions& options) {
  if (options.cluster) return open_shared_blob_store(options.cluster->open_documents());
  return options.in_memory ? open_memory_blob_store()
                           : open_file_blob_store(folder.attachments(), folder.spool());
}

}  // namespace

struct Engine::State {
  State(const std::string& path, const EngineOptions& options)
      : folder(options.in_memory || options.cluster ? DataFolder() : DataFolder(path)),
        storage(options,
                options.cluster ? options.cluster->open_documents()
                                : open_leveldb_store(folder.documents(), options.store),
                open_blobs(folder, options)) {}

  void clear_in_background(uint64_t space) {
    storage.housekeeping.post([this, space] { clear_deleted_space(storage, space); });
  }

  DataFolder folder;
  std::shared_mutex mutex;
  /// The databases that have been used since the start.
  std::map<std::string, std::shared_ptr<DocumentStore>, std::less<>> databases;
  Storage storage;
  std::unique_ptr<OtherNodes> other_nodes;
};

Engine::Engine(const std::string& folder, const EngineOptions& options)
    : state_(std::make_unique<State>(folder, options)) {
  if (options.cluster) state_->other_nodes = std::make_unique<OtherNodes>(*this, *options.cluster);
  resume_clearing();
}

void Engine::resume_clearing() {
  drop_stale_partials(state_->storage);
  state_->storage.store->snapshot()->scan(all_keys(folder_space, KeyKind::deleted_space),
                                          Direction::ascending,
                                          [&](std::string_view key, std::string_view /*value*/) {
                                            state_->clear_in_background(key_number(key));
                                            return true;
                                          });
}

// Word from other nodes uses `state_`, so it must stop before that is destroyed.
Engine::~Engine() {
  if (other_nodes()) other_nodes()->stop();
}

Storage& Engine::storage() { return state_->storage; }

const std::string& Engine::folder() const { return state_->folder.path(); }

const std::string& Engine::spool_folder() const { return state_->folder.spool(); }

const std::string& Engine::uuid() const {
  return other_nodes() ? other_nodes()->uuid() : state_->folder.uuid();
}

std::string Engine::opening_id() const { return other_nodes() ? other_nodes()->opening_id() : opening_id_; }

Cluster* Engine::cluster() const { return state_->storage.options.cluster.get(); }

OtherNodes* Engine::other_nodes() const { return state_->other_nodes.get(); }

void Engine::catch_up(std::span<const std::string_view> databases) {
  if (other_nodes()) other_nodes()->catch_up(databases);
}

void Engine::describe_holder(std::string_view description) { state_->folder.describe_holder(description); }

std::shared_ptr<DocumentStore> Engine::create(std::string_view name, std::string_view properties) {
  DatabaseIdentity identity{.name = std::string(name),
                            .instance = to_hex(random_bytes(instance_bytes)),
                            .created_at = seconds_since_1970(),
                            .properties = std::string(properties)};
  state_->storage.committer.run([&](Transaction& transaction) {
    std::string existing;
    if (transaction.get(catalog_key(name), existing)) {
      throw Error("file_exists", "The database could not be created, the file already exists.");
    }
    identity.space = take_space(transaction);
    transaction.put(catalog_key(name), encode_identity(identity));
    transaction.put(make_key(identity.space, KeyKind::state), encode_state({}));
    if (cluster()) {
      OtherNodes::put_identity(transaction, identity);
    } else {
      for_each_fence(identity.space, [&](const std::string& fence) { transaction.put(fence, {}); });
    }
    transaction.after_commit([&] {
      // A removal that seemed to fail may have happened after all.
      forget_up_to(name, identity.space - 1);
      state_->storage.announce(identity, DatabaseEvent::created);
    });
  });
  std::shared_ptr<DocumentStore> database = find(name);
  if (!database) throw missing_database();
  return database;
}

std::vector<std::shared_ptr<DocumentStore>> Engine::open_databases() const {
  const std::shared_lock lock(state_->mutex);
  std::vector<std::shared_ptr<DocumentStore>> open;
  for (const auto& [name, database] : state_->databases) open.push_back(database);
  return open;
}

std::vector<std::string> Engine::compacting() const {
  std::vector<std::string> names;
  for (const auto& database : open_databases()) {
    if (database->is_compacting()) names.push_back(database->identity().name);
  }
  return names;
}

std::shared_ptr<DocumentStore> Engine::find_open(std::string_view name) const {
  const std::shared_lock lock(state_->mutex);
  const auto found = state_->databases.find(name);
  return found == state_->databases.end() ? nullptr : found->second;
}

std::shared_ptr<DocumentStore> Engine::find(std::string_view name) {
  if (auto open = find_open(name)) return open;
  if (cluster()) return find_in_cluster(name);
  // The catalog is read under the lock, so that a removal that commits meanwhile finds the new entry.
  auto& databases = state_->databases;
  const std::lock_guard lock(state_->mutex);
  if (const auto found = databases.find(name); found != databases.end()) return found->second;
  std::shared_ptr<DocumentStore> database = load(name);
  if (database) databases.emplace(name, database);
  return database;
}

// Nobody may wait for the network under the lock, so what is committed meanwhile is looked for afterwards.
std::shared_ptr<DocumentStore> Engine::find_in_cluster(std::string_view name) {
  for (;;) {
    std::shared_ptr<DocumentStore> database = load(name);
    if (!database) return nullptr;
    other_nodes()->note_opened(*database);
    {
      const std::lock_guard lock(state_->mutex);
      database = state_->databases.emplace(name, database).first->second;
    }
    const uint64_t space = database->identity().space;
    if (std::string state; state_->storage.store->snapshot()->get(make_key(space, KeyKind::state), state)) {
      database->adopt(decode_state(state));
      return database;
    }
    forget_up_to(name, space);
  }
}

std::shared_ptr<DocumentStore> Engine::load(std::string_view name) {
  const std::shared_ptr<const Snapshot> snapshot = state_->storage.store->snapshot();
  std::string bytes;
  if (!snapshot->get(catalog_key(name), bytes)) return nullptr;
  DatabaseIdentity identity = decode_identity(name, bytes);
  const DatabaseState state = DocumentReader(snapshot, *state_->storage.blobs, identity.space).state();
  return std::make_shared<DocumentStore>(state_->storage, std::move(identity), state);
}

void Engine::remove(std::string_view name) {
  bool exists = false;
  bool has_been_tried = false;
  state_->storage.committer.run([&](Transaction& transaction) {
    std::string bytes;
    exists = transaction.get(catalog_key(name), bytes);
    // A removal that seemed to fail may have happened after all.
    if (!exists)
      return transaction.after_commit(
          [this, name, next = next_space(transaction)] { forget_up_to(name, next - 1); });
    const DatabaseIdentity identity = decode_identity(name, bytes);
    // In a cluster it first gives way to writes that are under way, but must not for ever.
    if (std::exchange(has_been_tried, true))
      transaction.get_and_lock(make_key(identity.space, KeyKind::state), bytes);
    transaction.erase(catalog_key(name));
    log_deletion(transaction, name);
    transaction.erase(make_key(identity.space, KeyKind::state));
    transaction.put(make_key(folder_space, KeyKind::deleted_space, identity.space), {});
    transaction.after_commit([this, identity] {
      forget_up_to(identity.name, identity.space);
      state_->storage.announce(identity, DatabaseEvent::deleted);
      state_->clear_in_background(identity.space);
    });
  });
  if (!exists) throw missing_database();
}

void Engine::hear_of_removal(const DatabaseIdentity& database) {
  if (forget_up_to(database.name, database.space)) state_->storage.announce(database, DatabaseEvent::deleted);
}

bool Engine::forget_up_to(std::string_view name, uint64_t space) {
  std::shared_ptr<DocumentStore> database;
  {
    const std::lock_guard lock(state_->mutex);
    const auto found = state_->databases.find(name);
    if (found == state_->databases.end() || found->second->identity().space > space) return false;
    database = std::move(state_->databases.extract(found).mapped());
  }
  database->mark_deleted();
  return true;
}

void Engine::list(const IdRange& names, FunctionRef<bool(const DatabaseIdentity&)> visit) {
  state_->storage.store->snapshot()->scan(names.under(catalog_key("")), names.direction,
                                          [&](std::string_view key, std::string_view value) {
                                            return visit(decode_identity(key_name(key), value));
                                          });
}

std::optional<std::string> Engine::setting(std::string_view name) {
  return DocumentReader(state_->storage.store->snapshot(), *state_->storage.blobs, folder_space)
      .setting(name);
}

std::string Engine::change_setting(std::string_view name,
                                   FunctionRef<std::string(const std::string&)> change) {
  const std::string key = make_key(folder_space, KeyKind::setting, name);
  std::string changed;
  state_->storage.committer.run([&](Transaction& transaction) {
    std::string value;
    transaction.get_and_lock(key, value);
    changed = change(value);
    if (changed != value) transaction.put(key, changed);
  });
  return changed;
}

void Engine::set_setting(std::string_view name, std::string_view value) {
  state_->storage.committer.run([&](Transaction& transaction) {
    transaction.put(make_key(folder_space, KeyKind::setting, name), value);
  });
}

}  // namespace coppice
