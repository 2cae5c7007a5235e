#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "database/database.hpp"
#include "database/settings.hpp"
#include "database/system_rules.hpp"
#include "engine/engine.hpp"

namespace coppice {

class AttachmentOrigins;
class IndexSet;
class MergeQueue;
class NativeViews;
class Reindexing;
class ScriptPool;
class ShareCache;
class WatchedDatabases;

inline constexpr std::string_view replicator_database = "_replicator";

/// `_replicator`, or any name that ends in `/_replicator`.
bool is_replicator_database(std::string_view name);

bool is_database_name(std::string_view name);
/// Throws Error "illegal_database_name" or "database_name_too_long".
void check_database_name(std::string_view name);

struct FolderOptions {
  /// Its `on_event` and `needs_ancestors` are not used: see Folder::watch, and the merge rules.
  EngineOptions engine;
  Settings settings;
  /// Divides the indexes' caches and buffers.
  size_t index_memory_divisor = 1;

  /// Gives up some speed in large databases for a few megabytes of caches and buffers in all.
  static FolderOptions for_small_device();
};

struct DatabaseOptions {
  /// Ids take the form "partition:key", and queries may be confined to one partition.
  bool partitioned = false;
};

/// One data folder: its databases, their indexes, and the runtimes for their scripts.
/// Any thread may call any method. Every Database must be released before it is destroyed.
class Folder {
 public:
  /// Creates the folder if need be. Throws what Engine's constructor throws.
  explicit Folder(const std::string& path, FolderOptions options = {});
  ~Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  /// The database as `user`. Once it has been opened this needs no I/O. Throws Error "not_found",
  /// or for a user who is no member "unauthorized" (if anonymous) or "forbidden".
  Database open(std::string_view name, User user = User::admin());
  /// The same, but nothing if there is no such database.
  std::optional<Database> find(std::string_view name, User user = User::admin());
  /// For server admins. Throws Error "unauthorized", "illegal_database_name" or "file_exists".
  Database create(std::string_view name, User user = User::admin(), DatabaseOptions options = {});
  /// As an admin.
  Database open_or_create(std::string_view name);
  /// For server admins. Throws Error "unauthorized" or "not_found".
  void remove(std::string_view name, const User& user = User::admin());
  /// Makes `_users` and `_replicator` if they are missing.
  void create_system_databases();

  /// Hears of every database's events, on the committing thread: `listener` must only pass the word on.
  using Listener = std::function<void(const DatabaseIdentity&, DatabaseEvent)>;
  [[nodiscard]] Subscription watch(Listener listener);

  std::shared_ptr<const Settings> settings() const;
  void set_settings(Settings settings);
  /// What `_replicator` databases demand of their documents. Until it is set they are ordinary databases.
  void set_replicator_rules(std::shared_ptr<const SystemRules> rules);
  std::shared_ptr<const SystemRules> replicator_rules() const;

  /// These apply no rules and check no user. Engine::list names the databases.
  Engine& engine();
  IndexSet& indexes();
  ScriptPool& scripts();
  MergeQueue& merges();
  Reindexing& reindexing();
  ShareCache& shares();
  WatchedDatabases& watched_databases();
  NativeViews& native_views();
  AttachmentOrigins& attachment_origins();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice
