#include "views/index/index.hpp"

#include <algorithm>
#include <cstring>

#include "support/dates.hpp"
#include "support/error.hpp"
#include "support/random.hpp"
#include "support/scope_exit.hpp"
#include "views/index/change_batch.hpp"
#include "views/index/tuning.hpp"

namespace coppice {
namespace {

/// A smaller update may wait in memory: see make_patient_store.
constexpr Sequence max_unsaved_changes = 16;

/// Whether the database is the one that `index` was built from, or a later state of it.
bool descends_from(const DocumentStore& database, const IndexState& index) {
  const DocumentReader reader = database.read();
  const DatabaseState& now = reader.state();
  if (index.instance != database.identity().instance) return false;
  if (index.sequence > now.update_seq || index.purge_seq > now.purge_seq) return false;
  return index.lineage.leads_to(reader);
}

}  // namespace

/// Brings an index up to one snapshot of its database, a commit for each batch. In one snapshot each document
/// is among the changes once.
class Index::Pass {
 public:
  Pass(Index& index, const DocumentStore& database, const IndexDefinition& definition, Urgency urgency)
      : index_(index),
        database_(database),
        definition_(definition),
        urgency_(urgency),
        reader_(database.read()) {
    for (const auto& make : definition.reducers) reducers_.push_back(make ? make() : nullptr);
  }

  void run() {
    ++index_.resources_.running;
    const ScopeExit finish([this] {
      --index_.resources_.running;
      const std::lock_guard lock(index_.mutex_);
      index_.task_.reset();
    });
    index_.storage_->recover();
    follow_purges();
    first_ = index_.state()->sequence;
    while (index_.state()->sequence < reader_.state().update_seq) {
      map_batch();
      if (urgency_ == Urgency::background || is_shared()) return;
    }
  }

 private:
  bool is_shared() const { return index_.resources_.cluster != nullptr; }

  /// A purged document that still has leaves comes again among the changes, unless the purge named none of
  /// them and so left it as it was.
  void follow_purges() {
    IndexState next = *index_.state();
    if (next.purge_seq == reader_.state().purge_seq) return;
    std::optional<std::vector<std::string>> ids = reader_.purged_since(next.purge_seq);
    if (!ids) {
      index_.start_anew(database_, definition_, &next);
      next = *index_.state();
      ids.emplace();
    }
    MappedRows rows(mapping_setup(1));
    const auto heads = reader_.heads(std::vector<std::string_view>(ids->begin(), ids->end()));
    for (size_t at = 0; at < heads.size(); ++at) {
      if (!heads[at] || heads[at]->sequence > next.sequence) rows.remove((*ids)[at]);
    }
    rows.sort();
    next.purge_seq = reader_.state().purge_seq;
    commit({&rows}, next);
  }

  void map_batch() {
    IndexState next = *index_.state();
    const bool shares_out = urgency_ == Urgency::awaited &&
                            reader_.state().update_seq - next.sequence >= index_tuning::parallel_changes;
    const size_t threads = shares_out ? core_count() : 1;
    const MappingSetup setup = mapping_setup(threads);
    const auto keep_going = [&](Sequence reached, uint64_t bytes) {
      check_still_wanted();
      report_progress(reached);
      return bytes / index_tuning::max_runs < setup.memory_limit && !should_give_way(bytes, next) &&
             !is_snapshot_spent(reached);
    };
    const auto batch = std::make_shared<ChangeBatch>(reader_, setup, next.sequence, keep_going);
    batch->run(index_.resources_.helpers, threads - 1);
    batch->advance(next);
    commit(batch->parts(), next);
  }

  MappingSetup mapping_setup(size_t threads) const {
    const size_t share =
        index_tuning::sort_bytes / index_.resources_.memory_divisor / index_.resources_.running / threads;
    return {definition_, std::max(share, index_tuning::min_sort_bytes), index_.resources_.spool_folder};
  }

  void commit(const std::vector<MappedRows*>& parts, IndexState& next) {
    next.lineage = Lineage::of(reader_);
    const auto check = [this] { check_still_wanted(); };
    PageWriter pages(*index_.storage_, index_.name_, index_.snapshot(), *index_.state(), next, check);
    const RowWatchers& watchers = index_.resources_.watchers;
    // An index that is built anew does not know which rows its watchers have seen.
    const bool lists_changes = index_.state()->sequence > 0 && watchers.is_watched(index_.name_);
    ChangedRows changed = lists_changes ? ChangedRows(reducers_.size()) : ChangedRows();
    MappedRows::merge(parts, pages, next, reducers_, changed);
    const bool is_costly_to_redo = next.sequence - index_.state()->sequence > max_unsaved_changes;
    index_.publish(next, [&] { pages.commit(); });
    if (is_costly_to_redo && !is_shared()) index_.storage_->write({});
    watchers.notify(index_.name_, changed);
    index_.replaced_bytes_ += pages.taken_bytes();
  }

  void check_still_wanted() const {
    if (index_.resources_.stopping) throw Error("service_unavailable", "The database is being closed.");
    if (database_.is_deleted()) throw missing_database();
  }

  bool should_give_way(uint64_t bytes_mapped, const IndexState& before) const {
    if (urgency_ == Urgency::awaited) return false;
    const bool turn_is_over = std::chrono::steady_clock::now() - started_ > index_tuning::background_turn;
    return index_.waiting_ > 0 || (turn_is_over && bytes_mapped >= before.bytes() / 2);
  }

  bool is_snapshot_spent(Sequence reached) const {
    return is_shared() && (reached - first_ >= index_tuning::shared_pass_changes ||
                           std::chrono::steady_clock::now() - started_ > index_tuning::shared_mapping_time);
  }

  void report_progress(Sequence reached) {
    const std::lock_guard lock(index_.mutex_);
    if (!index_.task_) {
      index_.task_ = {.database = database_.identity().name,
                      .design_id = definition_.design_id,
                      .total_changes = reader_.state().update_seq - first_,
                      .started_on = current_time()};
    }
    index_.task_->changes_done = reached - first_;
    index_.task_->updated_on = current_time();
  }

  Index& index_;
  const DocumentStore& database_;
  const IndexDefinition& definition_;
  const Urgency urgency_;
  const DocumentReader reader_;
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::vector<std::unique_ptr<Reducer>> reducers_;
  Sequence first_ = 0;
};

Index::Index(std::shared_ptr<IndexStorage> storage, UpdateResources& resources, const DocumentStore& database,
             const IndexDefinition& definition)
    : storage_(std::move(storage)),
      resources_(resources),
      name_{database.identity().space, definition.signature} {
  load(database, definition);
}

void Index::load(const DocumentStore& database, const IndexDefinition& definition) {
  std::shared_ptr<const Snapshot> snapshot = storage_->snapshot();
  std::optional<IndexState> stored = storage_->load_state(*snapshot, name_);
  const auto fits = [&] {
    if (const auto known = state(); known && known->number == stored->number) return true;
    return stored->collator == collator_version() &&
           stored->view_roots.size() == definition.reducers.size() && descends_from(database, *stored);
  };
  if (stored && fits())
    return show(std::move(*stored), storage_->is_shared() ? std::move(snapshot) : nullptr);
  snapshot.reset();
  try {
    start_anew(database, definition, stored ? &*stored : nullptr);
  } catch (const Error& error) {
    if (error.name() != index_overtaken().name()) throw;
    load(database, definition);
  }
}

void Index::show(IndexState stored, std::shared_ptr<const Snapshot> snapshot) {
  auto shown = std::make_shared<const IndexState>(std::move(stored));
  const std::lock_guard lock(mutex_);
  state_ = std::move(shown);
  before_commit_ = std::move(snapshot);
  shown_at_ = std::chrono::steady_clock::now();
}

void Index::start_anew(const DocumentStore& database, const IndexDefinition& definition,
                       const IndexState* old) {
  IndexState empty{.instance = database.identity().instance,
                   .collator = collator_version(),
                   .view_roots = std::vector<std::string>(definition.reducers.size())};
  std::memcpy(&empty.number, random_bytes(sizeof empty.number).data(), sizeof empty.number);
  storage_->recover();
  publish(empty, [&] { storage_->replace(name_, old, empty); });
}

void Index::publish(IndexState& next, FunctionRef<void()> write) {
  if (storage_->is_shared()) {
    write();
    std::shared_ptr<const Snapshot> after = storage_->snapshot();
    const std::optional<IndexState> stored = storage_->load_state(*after, name_);
    if (!stored || stored->encode() != next.encode()) throw index_overtaken();
    return show(std::move(next), std::move(after));
  }
  std::unique_lock lock(mutex_);
  before_commit_ = storage_->snapshot();
  lock.unlock();
  // It goes after a failed write too, or the store could never recover. If that write was applied all the
  // same, the old state leads to missing pages, which counts as damage.
  const ScopeExit release([this] {
    const std::lock_guard relock(mutex_);
    before_commit_.reset();
  });
  write();
  show(std::move(next), nullptr);
}

std::shared_ptr<const IndexState> Index::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

std::shared_ptr<const Snapshot> Index::snapshot() const {
  const std::lock_guard lock(mutex_);
  return before_commit_ ? before_commit_ : storage_->snapshot();
}

IndexReader Index::reader() const {
  const std::lock_guard lock(mutex_);
  return {storage_, before_commit_ ? before_commit_ : storage_->snapshot(), state_};
}

bool Index::covers(const DatabaseState& database) const {
  const std::lock_guard lock(mutex_);
  return state_->sequence >= database.update_seq && state_->purge_seq >= database.purge_seq;
}

void Index::update(const DocumentStore& database, const IndexDefinition& definition) {
  const DatabaseState wanted = database.state();
  if (covers(wanted)) return;
  ++waiting_;
  const ScopeExit stop_waiting([this] { --waiting_; });
  const std::lock_guard lock(update_mutex_);
  if (resources_.cluster != nullptr) return update_shared(database, definition, wanted);
  if (!covers(wanted)) run_pass(database, definition, Urgency::awaited);
}

bool Index::update_in_background(const DocumentStore& database, const IndexDefinition& definition) {
  const DatabaseState wanted = database.state();
  if (covers(wanted)) return false;
  if (const std::unique_lock lock(update_mutex_, std::try_to_lock); lock) {
    if (resources_.cluster != nullptr) {
      run_shared_pass(database, definition, wanted, Urgency::background);
    } else {
      run_pass(database, definition, Urgency::background);
    }
  }
  return !covers(wanted);
}

void Index::run_pass(const DocumentStore& database, const IndexDefinition& definition, Urgency urgency) {
  try {
    Pass(*this, database, definition, urgency).run();
    failed_ = false;
  } catch (...) {
    const std::string cause = current_error().name();
    failed_ = cause != "service_unavailable" && cause != index_overtaken().name();
    throw;
  }
}

IndexInfo Index::info() const {
  const std::shared_ptr<const IndexState> now = state();
  const uint64_t bytes = now->bytes();
  // The store's estimate leaves out its log, where the latest pages and those that they replaced still are.
  const uint64_t in_tables = storage_->disk_size(now->number);
  const uint64_t in_log = std::min<uint64_t>(replaced_bytes_, index_tuning::store_write_buffer_bytes);
  const uint64_t active = in_tables > 0 ? std::min(in_tables, bytes) : bytes;
  return {.update_seq = now->sequence,
          .purge_seq = now->purge_seq,
          .plain_bytes = bytes,
          .active_bytes = active,
          .file_bytes = std::max(in_tables, active + in_log) + now->encode().size(),
          .updating = task().has_value(),
          .compacting = compacting,
          .waiting_clients = waiting_};
}

void Index::reclaim_space() {
  replaced_bytes_ = 0;
  storage_->reclaim(state()->number);
}

std::optional<IndexTask> Index::task() const {
  const std::lock_guard lock(mutex_);
  return task_;
}

}  // namespace coppice
