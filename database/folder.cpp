#include "database/folder.hpp"

#include <map>
#include <mutex>

#include "database/access/reindexing.hpp"
#include "database/access/share.hpp"
#include "database/attachments.hpp"
#include "database/database_cache.hpp"
#include "database/live/document_watchers.hpp"
#include "database/merge/merge_queue.hpp"
#include "database/merge/settle.hpp"
#include "database/native_views.hpp"
#include "database/views.hpp"
#include "engine/unmapped_files.hpp"
#include "support/text.hpp"
#include "views/index/index_set.hpp"
#include "views/script/script_pool.hpp"

namespace coppice {
namespace {

/// CouchDB's limit, so that any database here can be replicated there under its own name.
constexpr size_t max_database_name_length = 238;

bool is_system_name(std::string_view name) {
  return name == "_users" || name == replicator_database || name == "_global_changes";
}

bool is_ordinary_name(std::string_view name) {
  return !name.empty() && name.front() >= 'a' && name.front() <= 'z' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_$()+-/") == std::string_view::npos;
}

struct Event {
  const DatabaseIdentity* database = nullptr;
  DatabaseEvent kind = DatabaseEvent::updated;
};

/// A Signal carries no arguments, but its listeners run on the notifying thread, and find them here.
thread_local Event announced_event;

}  // namespace

bool is_replicator_database(std::string_view name) {
  return name == replicator_database || name.ends_with("/_replicator");
}

bool is_database_name(std::string_view name) { return is_ordinary_name(name) || is_system_name(name); }

void check_database_name(std::string_view name) {
  if (!is_database_name(name)) {
    throw Error(
        "illegal_database_name",
        concat(
            "Name: '", name,
            "'. Only lowercase characters (a-z), digits (0-9), and any of the characters _, $, (, ), +, -, "
            "and / are allowed. Must begin with a letter."));
  }
  if (name.size() > max_database_name_length) {
    throw Error("database_name_too_long", concat("At least one path segment of `", name, "` is too long."));
  }
}

FolderOptions FolderOptions::for_small_device() {
  return {.engine = {.store = {.write_buffer_bytes = size_t{2} << 20,
                               .cache_bytes = size_t{1} << 20,
                               .file_system = unmapped_file_system()},
                     .winner_cache_bytes = size_t{1} << 20},
          .index_memory_divisor = 8};
}

// Members are destroyed in reverse: nothing may outlive the engine that it reads, and the engine's last
// events need their listeners.
struct Folder::State {
  State(Folder& folder, const std::string& path, FolderOptions options)
      : settings(std::make_shared<const Settings>(std::move(options.settings))),
        merges(folder),
        reindexing(folder),
        engine(path, connected(std::move(options.engine))),
        indexes(
            engine,
            [&folder](const std::string& name) {
              const std::optional<Database> database = folder.find(name);
              return database ? index_definitions(*database) : std::vector<IndexDefinitionPtr>();
            },
            options.index_memory_divisor) {}

  // Queued writes may still make requests of these as the engine closes, so they stop first and go last.
  ~State() {
    merges.stop();
    reindexing.stop();
  }

  EngineOptions connected(EngineOptions options) {
    options.needs_ancestors = documents_under_rules;
    options.on_event = [this](const DatabaseIdentity& database, DatabaseEvent kind) {
      announced_event = {&database, kind};
      events.notify();
    };
    return options;
  }

  /// Null if there is no such database.
  std::shared_ptr<DatabaseCache> find_cache(Folder& folder, std::string_view name) {
    {
      const std::lock_guard lock(caches_mutex);
      const auto known = caches.find(name);
      if (known != caches.end() && !known->second->store()->is_deleted()) return known->second;
    }
    std::shared_ptr<DocumentStore> store = engine.find(name);
    return store ? cache_for(folder, std::move(store)) : nullptr;
  }

  std::shared_ptr<DatabaseCache> cache_for(Folder& folder, std::shared_ptr<DocumentStore> store) {
    const std::lock_guard lock(caches_mutex);
    std::shared_ptr<DatabaseCache>& cache = caches[store->identity().name];
    if (cache && cache->store() == store) return cache;
    if (store->state().conflict_count > 0) merges.request(store->identity().name);
    if (store->state().access_backlog_seq != 0) reindexing.request(store->identity().name);
    cache = std::make_shared<DatabaseCache>(folder, std::move(store));
    return cache;
  }

  Signal events;
  mutable std::mutex settings_mutex;
  std::shared_ptr<const Settings> settings;
  std::shared_ptr<const SystemRules> replicator_rules;
  AttachmentOrigins attachment_origins;

  MergeQueue merges;
  Reindexing reindexing;
  ShareCache shares;
  Engine engine;
  ScriptPool scripts;
  std::mutex caches_mutex;
  std::map<std::string, std::shared_ptr<DatabaseCache>, std::less<>> caches;
  NativeViews native_views;
  IndexSet indexes;
  Subscription index_events;
  WatchedDatabases watched_databases;
};

Folder::Folder(const std::string& path, FolderOptions options)
    : state_(std::make_unique<State>(*this, path, std::move(options))) {
  state_->index_events = watch(
      [this](const DatabaseIdentity& database, DatabaseEvent kind) { indexes().notice(database, kind); });
}

Folder::~Folder() = default;

std::optional<Database> Folder::find(std::string_view name, User user) {
  std::shared_ptr<DatabaseCache> cache = state_->find_cache(*this, name);
  if (!cache) return std::nullopt;
  Database database(std::move(cache), std::move(user));
  database.require_member();
  return database;
}

Database Folder::open(std::string_view name, User user) {
  std::optional<Database> database = find(name, std::move(user));
  if (!database) throw missing_database();
  return std::move(*database);
}

Database Folder::create(std::string_view name, User user, DatabaseOptions options) {
  user.require_server_admin();
  check_database_name(name);
  if (options.partitioned && is_system_name(name)) throw bad_request("Cannot partition a system database");
  auto cache =
      state_->cache_for(*this, engine().create(name, options.partitioned ? R"({"partitioned":true})" : "{}"));
  if (settings()->default_security != DefaultSecurity::admin_only) {
    cache->save_security(Security(JsonView::trusted("{}")));
  }
  return {std::move(cache), std::move(user)};
}

Database Folder::open_or_create(std::string_view name) {
  if (std::optional<Database> database = find(name)) return std::move(*database);
  try {
    return create(name);
  } catch (const Error& error) {
    if (error.name() != "file_exists") throw;
    return open(name);
  }
}

void Folder::remove(std::string_view name, const User& user) {
  user.require_server_admin();
  engine().remove(name);
  const std::lock_guard lock(state_->caches_mutex);
  const auto known = state_->caches.find(name);
  if (known != state_->caches.end() && known->second->store()->is_deleted()) state_->caches.erase(known);
}

void Folder::create_system_databases() {
  open_or_create(settings()->users_database);
  open_or_create(replicator_database);
}

Subscription Folder::watch(Listener listener) {
  return state_->events.subscribe(
      [listener = std::move(listener)] { listener(*announced_event.database, announced_event.kind); });
}

std::shared_ptr<const Settings> Folder::settings() const {
  const std::lock_guard lock(state_->settings_mutex);
  return state_->settings;
}

void Folder::set_settings(Settings settings) {
  auto shared = std::make_shared<const Settings>(std::move(settings));
  const std::lock_guard lock(state_->settings_mutex);
  state_->settings = std::move(shared);
}

void Folder::set_replicator_rules(std::shared_ptr<const SystemRules> rules) {
  const std::lock_guard lock(state_->settings_mutex);
  state_->replicator_rules = std::move(rules);
}

std::shared_ptr<const SystemRules> Folder::replicator_rules() const {
  const std::lock_guard lock(state_->settings_mutex);
  return state_->replicator_rules;
}

Engine& Folder::engine() { return state_->engine; }

IndexSet& Folder::indexes() { return state_->indexes; }

ScriptPool& Folder::scripts() { return state_->scripts; }

MergeQueue& Folder::merges() { return state_->merges; }

Reindexing& Folder::reindexing() { return state_->reindexing; }

ShareCache& Folder::shares() { return state_->shares; }

WatchedDatabases& Folder::watched_databases() { return state_->watched_databases; }

AttachmentOrigins& Folder::attachment_origins() { return state_->attachment_origins; }

NativeViews& Folder::native_views() { return state_->native_views; }

}  // namespace coppice
