#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "support/error.hpp"
#include "views/index/index_reader.hpp"

namespace coppice {

class RowWatchers;

/// The `update` option of a query.
enum class Freshness {
  /// Covers every write acknowledged before the call.
  current,
  /// As it stands.
  stale,
  /// As it stands, and then brought up to date in the background.
  stale_then_update,
};

struct IndexInfo {
  Sequence update_seq = 0;
  uint64_t purge_seq = 0;
  /// The pages before compression.
  uint64_t plain_bytes = 0;
  /// Estimates of the disk that they take, without and with pages that have been replaced.
  uint64_t active_bytes = 0;
  uint64_t file_bytes = 0;
  bool updating = false;
  bool compacting = false;
  uint64_t waiting_clients = 0;
};

/// An update that is under way, for `_active_tasks`.
struct IndexTask {
  std::string database;
  std::string design_id;
  uint64_t changes_done = 0;
  uint64_t total_changes = 0;
  /// Seconds since 1970.
  int64_t started_on = 0;
  int64_t updated_on = 0;
};

/// Runs `query` once more if it meets damage, since an index that is found damaged is built anew.
template <class Query>
auto retry_after_damage(const Query& query) {
  try {
    return query();
  } catch (const Error& error) {
    if (error.name() != "corruption") throw;
  }
  return query();
}

/// The indexes of one data folder, in a store of their own that is opened at first use and can always be
/// rebuilt. Any thread may call any method.
class IndexSet {
 public:
  /// The indexes that a database's design documents now define. It is called on a background thread.
  using DefinitionsOf = std::function<std::vector<IndexDefinitionPtr>(const std::string& database)>;

  /// The engine, and whatever the definitions use, must outlive it. It divides its caches and buffers by
  /// `memory_divisor`.
  IndexSet(Engine& engine, DefinitionsOf definitions_of, size_t memory_divisor = 1);
  ~IndexSet();
  IndexSet(const IndexSet&) = delete;
  IndexSet& operator=(const IndexSet&) = delete;

  /// Pass on the engine's events. Shortly after a commit the database's indexes are brought up to date, and
  /// those that nothing defines any more are cleared. It returns at once.
  void notice(const DatabaseIdentity& database, DatabaseEvent event);
  /// Makes updates, running and to come, throw Error "service_unavailable", so that shutdown need not wait.
  void stop();

  /// If need be this builds or updates the index first, on this thread and any idle cores. With `as_of`,
  /// an index that covers that state of the database counts as current.
  IndexReader read(const DocumentStore& database, const IndexDefinitionPtr& definition,
                   Freshness freshness = Freshness::current, const std::optional<DatabaseState>& as_of = {});
  /// The same if that takes no waiting and no I/O, and otherwise nothing.
  std::optional<IndexReader> try_read(const DocumentStore& database, const IndexDefinition& definition,
                                      Freshness freshness = Freshness::current,
                                      const std::optional<DatabaseState>& as_of = {});

  /// Whether the index is open, and covers `as_of` or else the database as it is now. It needs no I/O.
  bool covers(const DocumentStore& database, const IndexDefinition& definition,
              const std::optional<DatabaseState>& as_of) const;
  /// Brings the index up to the database as it is now, and holds no thread of the caller's meanwhile. `done`
  /// runs on another thread, and must only pass the word on. Throws Error "service_unavailable" if too many
  /// wait.
  using Updated = std::function<void(const std::optional<Error>& failure)>;
  void update_async(const DocumentStore& database, IndexDefinitionPtr definition, Updated done);
  /// For making a RowWatch.
  RowWatchers& watchers();

  IndexInfo info(const DocumentStore& database, const IndexDefinitionPtr& definition);
  std::vector<IndexTask> tasks() const;
  /// Clears the database's indexes that nothing defines any more.
  void clean_up(const DocumentStore& database);
  /// Gives the space of an index's replaced rows back to the file system, in the background.
  void compact(const DocumentStore& database, const IndexDefinitionPtr& definition);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice
