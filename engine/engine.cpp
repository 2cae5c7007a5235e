#include "engine/engine.hpp"

#include <chrono>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "engine/compaction.hpp"
#include "engine/data_folder.hpp"
#include "engine/deletion_log.hpp"
#include "engine/keys.hpp"
#include "engine/records.hpp"
#include "engine/storage.hpp"
#include "support/encoding.hpp"
#include "support/random.hpp"

namespace coppice {
namespace {

constexpr size_t instance_bytes = 6;

std::string catalog_key(std::string_view name) { return make_key(folder_space, KeyKind::database, name); }

uint64_t take_space(Transaction& transaction) {
  const std::string key = make_key(folder_space, KeyKind::next_space);
  std::string bytes;
  const uint64_t space = transaction.get(key, bytes) ? ByteReader(bytes).varint() : folder_space + 1;
  bytes.clear();
  put_varint(bytes, space + 1);
  transaction.put(key, bytes);
  return space;
}

uint64_t seconds_since_1970() {
  return static_cast<uint64_t>(std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()));
}

}  // namespace

struct Engine::State {
  State(const std::string& path, const EngineOptions& options)
      : folder(options.in_memory ? DataFolder() : DataFolder(path)),
        storage(options, open_leveldb_store(folder.documents(), options.store),
                options.in_memory ? open_memory_blob_store()
                                  : open_file_blob_store(folder.attachments(), folder.spool())) {}

  void clear_in_background(uint64_t space) {
    storage.housekeeping.post([this, space] { clear_deleted_space(storage, space); });
  }

  DataFolder folder;
  std::shared_mutex mutex;
  /// The databases that have been used since the start.
  std::map<std::string, std::shared_ptr<DocumentStore>, std::less<>> databases;
  Storage storage;
};

Engine::Engine(const std::string& folder, const EngineOptions& options)
    : state_(std::make_unique<State>(folder, options)) {
  state_->storage.store->snapshot()->scan(all_keys(folder_space, KeyKind::deleted_space),
                                          Direction::ascending,
                                          [&](std::string_view key, std::string_view /*value*/) {
                                            state_->clear_in_background(key_number(key));
                                            return true;
                                          });
}

Engine::~Engine() = default;

Storage& Engine::storage() { return state_->storage; }

const std::string& Engine::folder() const { return state_->folder.path(); }

const std::string& Engine::spool_folder() const { return state_->folder.spool(); }

const std::string& Engine::uuid() const { return state_->folder.uuid(); }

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
    for_each_fence(identity.space, [&](const std::string& fence) { transaction.put(fence, {}); });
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

std::vector<std::string> Engine::compacting() const {
  const std::shared_lock lock(state_->mutex);
  std::vector<std::string> names;
  for (const auto& [name, database] : state_->databases) {
    if (database->is_compacting()) names.push_back(name);
  }
  return names;
}

std::shared_ptr<DocumentStore> Engine::find(std::string_view name) {
  auto& databases = state_->databases;
  {
    const std::shared_lock lock(state_->mutex);
    if (const auto found = databases.find(name); found != databases.end()) return found->second;
  }
  // The catalog is read under the lock, so that a removal that commits meanwhile finds the new entry.
  const std::lock_guard lock(state_->mutex);
  if (const auto found = databases.find(name); found != databases.end()) return found->second;
  const std::shared_ptr<const Snapshot> snapshot = state_->storage.store->snapshot();
  std::string bytes;
  if (!snapshot->get(catalog_key(name), bytes)) return nullptr;
  DatabaseIdentity identity = decode_identity(name, bytes);
  const DatabaseState state = DocumentReader(snapshot, *state_->storage.blobs, identity.space).state();
  auto database = std::make_shared<DocumentStore>(state_->storage, std::move(identity), state);
  databases.emplace(name, database);
  return database;
}

void Engine::remove(std::string_view name) {
  state_->storage.committer.run([&](Transaction& transaction) {
    std::string bytes;
    if (!transaction.get(catalog_key(name), bytes)) throw missing_database();
    const DatabaseIdentity identity = decode_identity(name, bytes);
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
}

void Engine::forget_up_to(std::string_view name, uint64_t space) {
  std::shared_ptr<DocumentStore> database;
  {
    const std::lock_guard lock(state_->mutex);
    const auto found = state_->databases.find(name);
    if (found == state_->databases.end() || found->second->identity().space > space) return;
    database = std::move(state_->databases.extract(found).mapped());
  }
  database->mark_deleted();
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

void Engine::set_setting(std::string_view name, std::string_view value) {
  state_->storage.committer.run([&](Transaction& transaction) {
    transaction.put(make_key(folder_space, KeyKind::setting, name), value);
  });
}

}  // namespace coppice
