#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/document_store.hpp"
#include "engine/leveldb_store.hpp"
#include "support/random.hpp"

namespace coppice {

class Cluster;
class OtherNodes;

enum class DatabaseEvent { created, updated, deleted };

/// Whether a document, given as its winning revision, needs the bodies of its ancestors.
using NeedsAncestors = std::function<bool(const Document&)>;

struct EngineOptions {
  LevelDbOptions store;
  /// Keeps everything in memory, and ignores the folder's path. For tests.
  bool in_memory = false;
  /// Keeps everything there, and ignores the folder's path.
  std::shared_ptr<Cluster> cluster;
  /// See DocumentStore::winner.
  size_t winner_cache_bytes = size_t{32} << 20;
  /// Compaction starts by itself once superseded revisions are estimated to take this much, and a third of
  /// the database.
  uint64_t compaction_threshold_bytes = uint64_t{1} << 20;
  /// It waits this long first, so that a client can still read the revision that it has just replaced.
  uint32_t compaction_delay_ms = 10'000;
  /// Asked at the start of a database's compaction, on its thread. Either function may be null, for "none".
  std::function<NeedsAncestors(const DocumentReader&)> needs_ancestors;
  /// Such documents keep the bodies that are at most this many generations older than a live leaf.
  uint64_t kept_ancestor_generations = 100;
  /// Hears of every database's events, in commit order and on the committing thread: it must be quick.
  /// Those of a cluster's other nodes come later, on any thread, perhaps twice, and a deletion with only a
  /// name.
  std::function<void(const DatabaseIdentity&, DatabaseEvent)> on_event;
};

/// The documents of one data folder: any number of databases in one store. Any thread may call any method.
class Engine {
 public:
  /// Creates the folder if need be. Throws Error "folder_in_use", naming the holder, "unsupported_format" or
  /// "corruption".
  explicit Engine(const std::string& folder, const EngineOptions& options = {});
  /// Finishes the writes that are queued. Every DocumentStore and reader must have been released.
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  /// The real path, with links resolved. Empty if it is in memory or in a cluster.
  const std::string& folder() const;
  /// Where a ContentWriter should spool, so that storing an attachment copies nothing. Emptied at each start.
  const std::string& spool_folder() const;
  /// Names this data folder for as long as it exists.
  const std::string& uuid() const;
  /// Differs each time that the folder is opened. While it is closed, it may be restored from a backup.
  std::string opening_id() const;
  /// Tells another process that finds the folder in use who has it, such as "the server at http://…".
  void describe_holder(std::string_view description);

  /// Throws Error "file_exists". Any name will do: rules for names belong to the layer above.
  std::shared_ptr<DocumentStore> create(std::string_view name, std::string_view properties = "{}");
  /// Null if there is none. There is one DocumentStore for each database, and finding it again needs no I/O.
  std::shared_ptr<DocumentStore> find(std::string_view name);
  /// Null unless it has been found before.
  std::shared_ptr<DocumentStore> find_open(std::string_view name) const;
  /// Its data is cleared in the background. Throws Error "not_found".
  void remove(std::string_view name);
  /// Visits databases in the order of their names, until `visit` returns false.
  void list(const IdRange& names, FunctionRef<bool(const DatabaseIdentity&)> visit);
  /// The names of the databases that are being compacted.
  std::vector<std::string> compacting() const;

  /// Small durable values of the layers above that belong to no database, such as the cookie secret.
  std::optional<std::string> setting(std::string_view name);
  void set_setting(std::string_view name, std::string_view value);
  /// Sets it, in one commit, to what `change` makes of its value, which is empty if it has none. Returns
  /// that.
  std::string change_setting(std::string_view name, FunctionRef<std::string(const std::string&)> change);

  /// Both are null unless it is in a cluster.
  Cluster* cluster() const;
  OtherNodes* other_nodes() const;
  /// In a cluster: afterwards the catalog, the settings and these databases show every write that any node
  /// had acknowledged. Otherwise they always do, and this costs nothing.
  void catch_up(std::span<const std::string_view> databases);
  void catch_up(std::string_view database) { catch_up({&database, 1}); }

  /// For the parts of the engine that read below DocumentReader.
  Storage& storage();

 private:
  friend class OtherNodes;
  struct State;

  std::shared_ptr<DocumentStore> load(std::string_view name);
  std::shared_ptr<DocumentStore> find_in_cluster(std::string_view name);
  std::vector<std::shared_ptr<DocumentStore>> open_databases() const;
  void resume_clearing();
  void hear_of_removal(const DatabaseIdentity& database);
  /// Marks the database as deleted, unless it is a newer one than `space`. False if it was not open.
  bool forget_up_to(std::string_view name, uint64_t space);

  std::unique_ptr<State> state_;
  std::string opening_id_ = random_uuid();
};

}  // namespace coppice
