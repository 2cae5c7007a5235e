#include "engine/document_store.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "engine/access/principal_signals.hpp"
#include "engine/change_counts.hpp"
#include "engine/compaction.hpp"
#include "engine/id_ranks.hpp"
#include "engine/lineage.hpp"
#include "engine/pending_write.hpp"
#include "engine/storage.hpp"
#include "support/scope_exit.hpp"

namespace coppice {
namespace {

Purge purge_leaves(DatabaseTransaction& transaction, const Purge& purge) {
  const std::string_view id = purge.id;
  OpenDocument document = std::move(transaction.open({&id, 1}).front());
  RevTree& tree = document.record.tree;
  Purge purged{.id = purge.id};
  for (const Revision& leaf : tree.leaves()) {
    if (std::find(purge.revs.begin(), purge.revs.end(), leaf.id) != purge.revs.end())
      purged.revs.push_back(leaf.id);
  }
  // CouchDB counts every request, whether or not it names a leaf. Indexes drop the rows of each id in the
  // log, and would never map an unchanged document again.
  transaction.log_purge(purged.revs.empty() ? "" : id);
  if (purged.revs.empty()) return purged;

  std::vector<Sequence> bodies;
  for (const Revision& revision : tree.purge(purged.revs)) {
    if (revision.body != 0) bodies.push_back(revision.body);
  }
  transaction.erase_bodies(bodies);
  document.record.sequence = transaction.next_sequence();
  transaction.save(document);
  return purged;
}

}  // namespace

struct DocumentStore::Runtime {
  std::mutex state_mutex;
  DatabaseState state;
  std::atomic<bool> deleted = false;
  Signal changed;
  PrincipalSignals principals;

  std::mutex ranks_mutex;
  IdRanks ranks;
  ChangeCounts change_counts;
  KnownIds known_ids;
  std::atomic<bool> era_has_begun = false;

  std::mutex compaction_mutex;
  std::atomic<bool> compaction_running = false;
  std::atomic<bool> compaction_requested = false;
  std::atomic<bool> compaction_planned = false;
};

DocumentStore::DocumentStore(Storage& storage, DatabaseIdentity identity, const DatabaseState& state)
    : storage_(storage), identity_(std::move(identity)), runtime_(std::make_unique<Runtime>()) {
  runtime_->state = state;
}

DocumentStore::~DocumentStore() = default;

DatabaseState DocumentStore::state() const {
  const std::lock_guard lock(runtime_->state_mutex);
  return runtime_->state;
}

bool DocumentStore::is_deleted() const { return runtime_->deleted; }

uint64_t DocumentStore::disk_size() const {
  const DatabaseState now = state();
  const uint64_t in_tables = storage_.store->disk_size(KeyRange::with_prefix(space_prefix(identity_.space)));
  // The latest writes are in the log, which holds them uncompressed and which LevelDB does not measure.
  return (in_tables == 0 ? now.body_bytes : in_tables) + now.attachment_bytes;
}

DocumentReader DocumentStore::read() const {
  return {storage_.store->snapshot(), *storage_.blobs, identity_.space};
}

std::optional<Document> DocumentStore::winner(std::string_view id) const {
  if (is_deleted()) throw missing_database();
  if (storage_.is_shared()) return read().winner(id);
  return storage_.winners.find(identity_.space, id, [&] { return read().winner(id); });
}

ListingStart DocumentStore::start_listing(IdRange range, uint64_t skip) const {
  const bool ascending = range.direction == Direction::ascending;
  if (skip == 0 && (ascending ? range.begin.empty() : range.end == IdRange().end))
    return {read(), std::move(range)};

  // Readers are made under the lock, so that the ranks never have to go back in time.
  const std::lock_guard lock(runtime_->ranks_mutex);
  IdRanks& ranks = runtime_->ranks;
  DocumentReader reader = read();
  ranks.catch_up(reader);
  uint64_t position = ranks.rank(reader, ascending ? range.begin : range.end);
  if (skip > 0 && range.begin < range.end) {
    const uint64_t far_end = ranks.rank(reader, ascending ? range.end : range.begin);
    position = ascending ? position + std::min(skip, far_end - position)
                         : position - std::min(skip, position - far_end);
    if (position == far_end) {
      range.begin = range.end;
    } else {
      (ascending ? range.begin : range.end) = ranks.id_at(reader, position);
    }
  }
  const uint64_t offset = ascending ? position : reader.state().doc_count - position;
  return {std::move(reader), std::move(range), offset};
}

uint64_t DocumentStore::count_changes_after(Sequence sequence) const {
  return runtime_->change_counts.count_after(sequence, state(), [this] { return read(); });
}

Subscription DocumentStore::watch(std::function<void()> listener) {
  return runtime_->changed.subscribe(std::move(listener));
}

Subscription DocumentStore::watch(const Principals& principals, std::function<void()> listener) {
  return runtime_->principals.subscribe(principals, std::move(listener));
}

std::vector<WriteResult> DocumentStore::write(std::vector<Document> documents, WriteMode mode,
                                              WriteOptions options) {
  PendingWrite pending(std::move(documents), mode, std::move(options), *storage_.blobs);
  const auto commit = [&] {
    for (;; pending.renew_access()) {
      try {
        return storage_.committer.run(
            job([&](DatabaseTransaction& transaction) { pending.apply(transaction); }));
      } catch (const Error& error) {
        if (error.name() != access_outdated) throw;
      }
    }
  };
  if (storage_.is_shared()) {
    for (pending.keep_originals(); pending.next_part();) commit();
  } else {
    commit();
  }
  return pending.take_results();
}

void DocumentStore::write_async(std::vector<Document> documents, WriteMode mode, WriteCallback done) {
  std::shared_ptr<PendingWrite> pending;
  try {
    pending = std::make_shared<PendingWrite>(std::move(documents), mode, WriteOptions(), *storage_.blobs);
    if (storage_.is_shared()) pending->keep_originals();
  } catch (...) {
    done({}, current_error());
    return;
  }
  storage_.committer.submit(
      job([write = pending.get()](DatabaseTransaction& transaction) { write->apply(transaction); }),
      [pending, done = std::move(done)](std::optional<Error> error) {
        std::vector<WriteResult> results;
        if (!error) results = pending->take_results();
        done(std::move(results), std::move(error));
      });
}

void DocumentStore::fill_attachment(Attachment attachment) {
  attachment.claim = AttachmentClaim::unchecked;
  DatabaseTransaction::StagedBlobs staged;
  prepare_attachment(attachment, *storage_.blobs, staged);
  storage_.committer.run(
      job([&](DatabaseTransaction& transaction) { transaction.fill_blob(attachment, staged); }));
}

std::vector<Purge> DocumentStore::purge(const std::vector<Purge>& purges) {
  std::vector<Purge> purged;
  storage_.committer.run(job([&](DatabaseTransaction& transaction) {
    purged.clear();
    for (const Purge& purge : purges) purged.push_back(purge_leaves(transaction, purge));
  }));
  return purged;
}

DocumentStore::Removed DocumentStore::remove_unchanged(std::span<const ExpectedState> documents) {
  Removed removed;
  if (documents.empty()) return removed;
  std::vector<std::string_view> ids;
  for (const ExpectedState& document : documents) ids.emplace_back(document.id);
  storage_.committer.run(job([&](DatabaseTransaction& transaction) {
    removed = {};
    std::vector<Sequence> bodies;
    auto expected = documents.begin();
    for (OpenDocument& document : transaction.open(ids)) {
      if (document.stored_sequence != (expected++)->sequence || document.record.tree.empty()) continue;
      for (const RevTree::Node& node : document.record.tree.nodes()) {
        if (node.revision.body != 0) bodies.push_back(node.revision.body);
      }
      document.record.tree = {};
      transaction.log_purge(document.id);
      transaction.save(document);
      removed.ids.emplace_back(document.id);
    }
    transaction.erase_bodies(bodies);
    // Only a new sequence wakes indexes and live queries.
    if (!removed.ids.empty()) removed.sequence = transaction.next_sequence();
  }));
  return removed;
}

void DocumentStore::write_notes(std::span<const NoteChange> changes) {
  if (changes.empty()) return;
  storage_.committer.run(job([&](DatabaseTransaction& transaction) {
    for (const NoteChange& change : changes) {
      if (change.value) {
        transaction.put(KeyKind::note, change.name, *change.value);
      } else {
        transaction.erase(KeyKind::note, change.name);
      }
    }
  }));
}

void DocumentStore::set_setting(std::string_view name, std::string_view value) {
  storage_.committer.run(job([&](DatabaseTransaction& transaction) {
    transaction.put(KeyKind::setting, name, value);
    ++transaction.state().rules_version;
  }));
}

void DocumentStore::set_access(const Settings& settings, uint64_t fingerprint) {
  storage_.committer.run(job([&](DatabaseTransaction& transaction) {
    for (const auto& [name, value] : settings) transaction.put(KeyKind::setting, name, value);
    change_access_rule(transaction.state(), fingerprint);
    ++transaction.state().rules_version;
  }));
}

void DocumentStore::relabel(const Relabelling& work) {
  storage_.committer.run(job([&](DatabaseTransaction& transaction) { transaction.relabel(work); }));
}

void DocumentStore::set_revs_limit(uint64_t limit) {
  if (limit == 0) throw bad_request("`revs_limit` must be positive integer");
  storage_.committer.run(job([&](DatabaseTransaction& transaction) {
    DatabaseState& state = transaction.state();
    // The next compaction must visit every document, to stem it.
    if (limit < state.revs_limit) state.compacted_seq = 0;
    state.revs_limit = limit;
  }));
}

void DocumentStore::set_purged_infos_limit(uint64_t limit) {
  if (limit == 0) throw bad_request("`purged_infos_limit` must be positive integer");
  storage_.committer.run(
      job([&](DatabaseTransaction& transaction) { transaction.state().purged_infos_limit = limit; }));
  const uint64_t purge_seq = state().purge_seq;
  if (purge_seq <= limit) return;
  storage_.store->erase_range(numbered_keys(identity_.space, KeyKind::purge, 0, purge_seq - limit + 1),
                              [] { return true; });
}

void DocumentStore::compact() {
  const std::lock_guard lock(runtime_->compaction_mutex);
  runtime_->compaction_running = true;
  runtime_->compaction_requested = false;
  const ScopeExit finished([this] { runtime_->compaction_running = false; });
  compact_database(storage_, identity_.space, [this](std::function<void(DatabaseTransaction&)> change) {
    storage_.committer.run(job(std::move(change)));
  });
}

void DocumentStore::compact_in_background() {
  if (runtime_->compaction_requested.exchange(true)) return;
  storage_.housekeeping.post([self = shared_from_this()] {
    if (!self->is_deleted()) self->compact();
  });
}

bool DocumentStore::is_compacting() const {
  return runtime_->compaction_requested || runtime_->compaction_running;
}

SpaceJob DocumentStore::job(std::function<void(DatabaseTransaction&)> change) {
  auto apply = [self = shared_from_this(), change = std::move(change)](Transaction& shared) {
    DatabaseTransaction transaction(shared, *self->storage_.blobs, self->runtime_->known_ids,
                                    self->identity_.space);
    const Sequence reached = transaction.state().update_seq;
    change(transaction);
    if (!self->runtime_->era_has_begun && transaction.state().update_seq > reached) {
      begin_era(shared, self->identity_.space, reached);
      shared.after_commit([self] { self->runtime_->era_has_begun = true; });
    }
    DatabaseTransaction::Outcome outcome = transaction.finish();
    // A write that failed may have come to light when the store recovered, and nobody has heard of it yet.
    if (!outcome.state && transaction.state() != self->state()) outcome.state = transaction.state();
    if (!outcome.state) return;
    if (!self->storage_.is_shared()) self->storage_.winners.begin_changes(outcome.changed);
    shared.after_commit([self, outcome = std::move(outcome)] {
      if (!self->storage_.is_shared()) self->storage_.winners.end_changes();
      self->runtime_->change_counts.vacate(outcome.vacated);
      self->publish(*outcome.state);
      self->runtime_->principals.notify(outcome.concerned);
      if (!outcome.unused_blobs.empty())
        remove_unused_blobs(self->storage_, self->identity_.space, outcome.unused_blobs);
    });
  };
  return {identity_.space, std::move(apply)};
}

bool DocumentStore::adopt(const DatabaseState& state) {
  bool has_new_changes = false;
  bool concerns_all = false;
  {
    const std::lock_guard lock(runtime_->state_mutex);
    if (state.commit_count <= runtime_->state.commit_count) return false;
    has_new_changes = state.update_seq != runtime_->state.update_seq;
    concerns_all = state.rules_version != runtime_->state.rules_version ||
                   state.access_backlog_seq > runtime_->state.access_backlog_seq;
    runtime_->state = state;
  }
  runtime_->changed.notify();
  // Whom another node's commit concerns is not known here.
  if (concerns_all || storage_.is_shared()) runtime_->principals.notify_all();
  if (has_new_changes) storage_.announce(identity_, DatabaseEvent::updated);
  return has_new_changes;
}

void DocumentStore::publish(const DatabaseState& state) {
  const bool has_new_changes = adopt(state);
  // Reading may have come upon this state first. And no filter of ids would know those of other nodes.
  if (storage_.is_shared()) return compact_when_worthwhile(state);
  if (!has_new_changes) return;
  compact_when_worthwhile(state);
  if (auto fill =
          runtime_->known_ids.plan(*storage_.store, identity_.space, state.doc_count + state.deleted_count))
    storage_.housekeeping.post(std::move(fill));
}

void DocumentStore::mark_deleted() {
  runtime_->deleted = true;
  runtime_->changed.notify();
  runtime_->principals.notify_all();
}

void DocumentStore::compact_when_worthwhile(const DatabaseState& state) {
  const uint64_t threshold = storage_.options.compaction_threshold_bytes;
  if (!is_worth_compacting(state, threshold) || runtime_->compaction_planned.exchange(true)) return;
  storage_.housekeeping.post(
      [self = shared_from_this(), threshold] {
        self->runtime_->compaction_planned = false;
        if (!self->is_deleted() && is_worth_compacting(self->state(), threshold)) self->compact();
      },
      std::chrono::milliseconds(storage_.options.compaction_delay_ms));
}

}  // namespace coppice
