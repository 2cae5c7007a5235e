#include "views/index/index_set.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "engine/cluster.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "views/index/follower.hpp"
#include "views/index/index.hpp"
#include "views/index/tuning.hpp"
#include "views/index/update_queue.hpp"

namespace coppice {

struct IndexSet::State {
  State(Engine& documents, DefinitionsOf definitions, size_t memory_divisor)
      : engine(documents),
        definitions_of(std::move(definitions)),
        folder(documents.folder().empty() ? "" : documents.folder() + "/indexes"),
        resources{documents.spool_folder(), memory_divisor, documents.cluster()} {}

  /// Null unless the index is open.
  std::shared_ptr<Index> find(const IndexName& name) const {
    const std::lock_guard lock(open_mutex);
    const auto place = open_indexes.find(name);
    return place == open_indexes.end() || storage->is_damaged() ? nullptr : place->second;
  }

  std::shared_ptr<Index> open(const DocumentStore& database, const IndexDefinition& definition) {
    const IndexName name{database.identity().space, definition.signature};
    if (auto index = find(name)) return index;
    const std::lock_guard catalog_lock(catalog_mutex);
    if (auto index = find(name)) return index;
    auto index = std::make_shared<Index>(open_storage(), resources, database, definition);
    // The design document, or the database, may have gone since the caller read it.
    follower.changed(name.space, database.identity().name);
    const std::lock_guard lock(open_mutex);
    return open_indexes[name] = std::move(index);
  }

  /// The caller holds catalog_mutex.
  std::shared_ptr<IndexStorage> open_storage() {
    if (storage && !storage->is_damaged()) return storage;
    const auto opened = resources.cluster != nullptr
                            ? std::make_shared<IndexStorage>(resources.cluster->open_indexes())
                            : std::make_shared<IndexStorage>(folder, resources.memory_divisor);
    post([this] { discard_orphans(); });
    const std::lock_guard lock(open_mutex);
    open_indexes.clear();
    return storage = opened;
  }

  /// Discards the indexes, of one database or of all, that `is_wanted` turns down. False if one of those is
  /// in use, and so stays for now.
  bool discard_unwanted(std::optional<uint64_t> space, FunctionRef<bool(const IndexName&)> is_wanted) {
    std::unique_lock catalog_lock(catalog_mutex);
    if (!storage && resources.cluster == nullptr && !IndexStorage::exists(folder)) return true;
    const std::shared_ptr<IndexStorage> current = open_storage();
    bool all_gone = true;
    for (const IndexName& name : current->list(space)) {
      if (is_wanted(name)) continue;
      if (close_if_idle(name)) {
        current->discard(name);
      } else {
        all_gone = false;
      }
    }
    catalog_lock.unlock();
    if (!clearing_queued.exchange(true)) {
      post([this, current] {
        clearing_queued = false;
        current->clear_discarded([&] { return !resources.stopping; });
      });
    }
    return all_gone;
  }

  bool close_if_idle(const IndexName& name) {
    const std::lock_guard lock(open_mutex);
    const auto place = open_indexes.find(name);
    if (place == open_indexes.end()) return true;
    if (place->second.use_count() > 1) return false;
    open_indexes.erase(place);
    return true;
  }

  bool keep_only(uint64_t space, const std::vector<IndexDefinitionPtr>& definitions) {
    std::set<std::string_view> signatures;
    for (const IndexDefinitionPtr& definition : definitions) signatures.insert(definition->signature);
    return discard_unwanted(space,
                            [&](const IndexName& name) { return signatures.contains(name.signature); });
  }

  /// For databases that were deleted just before the folder was last closed.
  void discard_orphans() {
    // Listed at the first question, when no index can be added any more.
    std::optional<std::set<uint64_t>> spaces;
    discard_unwanted(std::nullopt, [&](const IndexName& name) {
      if (!spaces) {
        spaces.emplace();
        engine.list({},
                    [&](const DatabaseIdentity& database) { return spaces->insert(database.space).second; });
      }
      return spaces->contains(name.space);
    });
  }

  /// A cluster that cannot be reached is tried again.
  bool take_turn(uint64_t space, const std::string& name) try {
    return follow(space, name);
  } catch (const Error& error) {
    if (resources.cluster == nullptr || error.name() != "service_unavailable") throw;
    return !resources.stopping;
  }

  bool follow(uint64_t space, const std::string& name) {
    if (resources.stopping) return false;
    // Or an index that another node has just defined would be discarded.
    engine.catch_up(name);
    const std::shared_ptr<DocumentStore> database = engine.find(name);
    if (!database || database->identity().space != space) return !keep_only(space, {});
    const std::vector<IndexDefinitionPtr> definitions = definitions_of(name);
    bool again = !keep_only(space, definitions);
    for (const IndexDefinitionPtr& definition : definitions) {
      if (!definition->auto_update) continue;
      const std::shared_ptr<Index> index = open(*database, *definition);
      if (!index->has_failed() && update_unasked(*index, *database, *definition)) again = true;
    }
    return again;
  }

  bool update_unasked(Index& index, const DocumentStore& database, const IndexDefinition& definition) const {
    try {
      return index.update_in_background(database, definition);
    } catch (const Error& error) {
      if (resources.stopping || database.is_deleted()) return false;
      if (resources.cluster != nullptr && error.name() == "service_unavailable") return true;
      write_log(LogLevel::warning, concat("Cannot update ", definition.design_id, " of ",
                                          database.identity().name, ": ", error.reason()));
      return false;
    }
  }

  void update_soon(const std::shared_ptr<Index>& index, const std::shared_ptr<const DocumentStore>& database,
                   const IndexDefinitionPtr& definition) {
    if (index->covers(database->state()) || index->update_queued.exchange(true)) return;
    post([=, this] {
      index->update_queued = false;
      // A query that is waiting for the index is doing the work already.
      if (update_unasked(*index, *database, *definition) && !index->task() &&
          index->info().waiting_clients == 0) {
        // In a cluster, it may be another node's turn.
        if (resources.cluster != nullptr)
          std::this_thread::sleep_for(index_tuning::longest_pause_for_other_node);
        update_soon(index, database, definition);
      }
    });
  }

  void post(std::function<void()> task) {
    background.post([this, task = std::move(task)] {
      if (!resources.stopping) task();
    });
  }

  IndexReader read(const DocumentStore& database, const IndexDefinitionPtr& definition, Freshness freshness,
                   const std::optional<DatabaseState>& as_of) {
    const std::shared_ptr<Index> index = open(database, *definition);
    index->refresh(database, *definition, freshness);
    if (freshness == Freshness::current && !(as_of && index->covers(*as_of)))
      index->update(database, *definition);
    IndexReader reader = index->reader();
    if (freshness == Freshness::stale_then_update)
      update_soon(index, database.shared_from_this(), definition);
    return reader;
  }

  void update(const DocumentStore& database, const IndexDefinition& definition) try {
    retry_after_damage([&] { open(database, definition)->update(database, definition); });
  } catch (...) {
    // They will ask for an update of their own, and so hear the cause.
    resources.watchers.notify({database.identity().space, definition.signature}, {});
    throw;
  }

  Engine& engine;
  const DefinitionsOf definitions_of;
  const std::string folder;
  UpdateResources resources;

  /// Held, across I/O, to add or remove an index. open_mutex is only ever held briefly, and is taken second.
  std::mutex catalog_mutex;
  mutable std::mutex open_mutex;
  /// Changed under both locks, so either will do to read them.
  std::shared_ptr<IndexStorage> storage;
  std::map<IndexName, std::shared_ptr<Index>> open_indexes;

  std::atomic<bool> clearing_queued = false;
  /// These come last, so that their threads end first. Each gives work only to those before it.
  ThreadPool background{2};
  Follower follower{[this](uint64_t space, const std::string& name) { return take_turn(space, name); }};
  UpdateQueue updates{[this](const DocumentStore& database, const IndexDefinition& definition) {
    update(database, definition);
  }};
};

IndexSet::IndexSet(Engine& engine, DefinitionsOf definitions_of, size_t memory_divisor)
    : state_(std::make_unique<State>(engine, std::move(definitions_of), memory_divisor)) {}

IndexSet::~IndexSet() { stop(); }

void IndexSet::notice(const DatabaseIdentity& database, DatabaseEvent event) {
  // In a cluster, a database that this node has not used is left to those that have.
  if (event == DatabaseEvent::updated && state_->engine.cluster() != nullptr &&
      !state_->engine.find_open(database.name))
    return;
  if (event != DatabaseEvent::created) state_->follower.changed(database.space, database.name);
  if (event != DatabaseEvent::updated) return;
  for (RowWatchers::Watched& index : watchers().watched_in(database.space)) {
    state_->updates.request(std::move(index.database), std::move(index.definition), nullptr);
  }
}

void IndexSet::stop() { state_->resources.stopping = true; }

IndexReader IndexSet::read(const DocumentStore& database, const IndexDefinitionPtr& definition,
                           Freshness freshness, const std::optional<DatabaseState>& as_of) {
  return retry_after_damage([&] { return state_->read(database, definition, freshness, as_of); });
}

std::optional<IndexReader> IndexSet::try_read(const DocumentStore& database,
                                              const IndexDefinition& definition, Freshness freshness,
                                              const std::optional<DatabaseState>& as_of) {
  if (state_->resources.cluster != nullptr) return std::nullopt;
  const std::shared_ptr<Index> index = state_->find({database.identity().space, definition.signature});
  if (!index || (freshness != Freshness::stale && !index->covers(as_of ? *as_of : database.state())))
    return std::nullopt;
  return index->reader();
}

bool IndexSet::covers(const DocumentStore& database, const IndexDefinition& definition,
                      const std::optional<DatabaseState>& as_of) const {
  const std::shared_ptr<Index> index = state_->find({database.identity().space, definition.signature});
  return index && index->covers(as_of ? *as_of : database.state());
}

void IndexSet::update_async(const DocumentStore& database, IndexDefinitionPtr definition, Updated done) {
  state_->updates.request(database.shared_from_this(), std::move(definition), std::move(done));
}

RowWatchers& IndexSet::watchers() { return state_->resources.watchers; }

IndexInfo IndexSet::info(const DocumentStore& database, const IndexDefinitionPtr& definition) {
  IndexInfo info = retry_after_damage([&] {
    const std::shared_ptr<Index> index = state_->open(database, *definition);
    index->refresh(database, *definition, Freshness::stale);
    return index->info();
  });
  info.waiting_clients = std::max<uint64_t>(
      info.waiting_clients, state_->updates.waiting({database.identity().space, definition->signature}));
  return info;
}

std::vector<IndexTask> IndexSet::tasks() const {
  std::vector<IndexTask> tasks;
  const std::lock_guard lock(state_->open_mutex);
  for (const auto& [name, index] : state_->open_indexes) {
    if (std::optional<IndexTask> task = index->task()) tasks.push_back(std::move(*task));
  }
  return tasks;
}

void IndexSet::clean_up(const DocumentStore& database) {
  const DatabaseIdentity& identity = database.identity();
  if (!state_->keep_only(identity.space, state_->definitions_of(identity.name))) {
    state_->follower.changed(identity.space, identity.name);
  }
}

void IndexSet::compact(const DocumentStore& database, const IndexDefinitionPtr& definition) {
  const std::shared_ptr<Index> index = state_->open(database, *definition);
  if (index->compacting.exchange(true)) return;
  state_->post([index] {
    try {
      index->reclaim_space();
    } catch (const Error& error) {
      write_log(LogLevel::warning, concat("Cannot compact an index: ", error.reason()));
    }
    index->compacting = false;
  });
}

}  // namespace coppice
