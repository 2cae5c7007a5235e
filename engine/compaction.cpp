#include "engine/compaction.hpp"

#include <algorithm>

#include "engine/database_transaction.hpp"
#include "engine/partial_content.hpp"
#include "engine/storage.hpp"

namespace coppice {
namespace {

constexpr size_t documents_per_step = 500;
constexpr size_t bodies_per_commit = 2000;
/// Reclaiming cannot be interrupted, so bodies are reclaimed in slices of about this size.
constexpr uint64_t reclaim_slice_bytes = uint64_t{64} << 20;
/// Reclaiming flushes the store's log, which many small deletions should not each do.
constexpr uint64_t min_bytes_worth_reclaiming = uint64_t{1} << 20;

/// Stems the tree and forgets its old bodies. Returns those, or nothing if the tree is as it was.
std::optional<std::vector<Sequence>> trim_tree(RevTree& tree, uint64_t revs_limit,
                                               uint64_t kept_generations) {
  const size_t size = tree.size();
  std::vector<Sequence> bodies = tree.drop_inner_bodies(kept_generations);
  for (const Sequence body : tree.stem(revs_limit)) bodies.push_back(body);
  if (bodies.empty() && tree.size() == size) return std::nullopt;
  return bodies;
}

/// Documents to trim, and for each, how many generations of ancestors keep their bodies.
struct Trims {
  std::vector<std::string_view> ids;
  std::vector<uint64_t> kept_generations;

  void add(std::string_view id, uint64_t kept) {
    ids.push_back(id);
    kept_generations.push_back(kept);
  }
};

Trims with_ancestors(const DocumentReader& reader, std::span<const DocumentHead> heads,
                     const NeedsAncestors& needs_ancestors, uint64_t kept_generations) {
  std::vector<RevisionRef> winners;
  for (const DocumentHead& head : heads) {
    if (head.winner().id.generation() > 1 || head.leaves.size() > 1)
      winners.push_back({head.id, head.winner()});
  }
  Trims trims;
  for (std::span<const RevisionRef> rest = winners; !rest.empty();) {
    const auto batch = rest.first(std::min(rest.size(), reader.batch_size()));
    const std::vector<Document> loaded = needs_ancestors ? reader.load(batch) : std::vector<Document>();
    for (size_t index = 0; index < batch.size(); ++index) {
      trims.add(batch[index].id, needs_ancestors && needs_ancestors(loaded[index]) ? kept_generations : 0);
    }
    rest = rest.subspan(batch.size());
  }
  return trims;
}

/// Those of the documents that have something to trim, in groups of a size to commit. Found outside any
/// commit, since most documents have none.
std::vector<Trims> with_old_bodies(const DocumentReader& reader, const Trims& candidates) {
  std::vector<Trims> groups;
  size_t bodies = bodies_per_commit;
  auto records = reader.records(candidates.ids);
  for (size_t index = 0; index < records.size(); ++index) {
    const uint64_t kept = candidates.kept_generations[index];
    const auto old =
        records[index] ? trim_tree(records[index]->tree, reader.state().revs_limit, kept) : std::nullopt;
    if (!old) continue;
    if (bodies >= bodies_per_commit) {
      groups.emplace_back();
      bodies = 0;
    }
    groups.back().add(candidates.ids[index], kept);
    bodies += old->size();
  }
  return groups;
}

void drop_old_bodies(DatabaseTransaction& transaction, const Trims& trims) {
  std::vector<Sequence> bodies;
  auto kept = trims.kept_generations.begin();
  for (OpenDocument& document : transaction.open(trims.ids)) {
    const auto old = trim_tree(document.record.tree, transaction.state().revs_limit, *kept++);
    if (!old) continue;
    bodies.insert(bodies.end(), old->begin(), old->end());
    transaction.save(document);
  }
  transaction.erase_bodies(bodies);
}

void keep_unused(const Snapshot& snapshot, uint64_t space, std::vector<std::string>& blobs) {
  const std::vector<std::string_view> names(blobs.begin(), blobs.end());
  snapshot.get_many(make_keys(space, KeyKind::blob_use, names),
                    [&](size_t index, std::string_view /*use*/) { blobs[index].clear(); });
  std::erase(blobs, "");
}

/// A crash between naming a blob's file and the commit that uses it leaves the file behind.
void remove_orphan_blobs(Storage& storage, uint64_t space) {
  std::vector<std::string> unused = storage.blobs->list(space);
  keep_unused(*storage.store->snapshot(), space, unused);
  if (unused.empty()) return;
  storage.committer.run([&](Transaction& transaction) {
    transaction.after_commit([&] { remove_unused_blobs(storage, space, unused); });
  });
}

void reclaim(Storage& storage, uint64_t space, const DatabaseState& before) {
  storage.store->reclaim({space_prefix(space), make_key(space, KeyKind::body)});
  const uint64_t slices = before.body_bytes / reclaim_slice_bytes + 1;
  const Sequence slice = before.update_seq / slices + 1;
  for (Sequence first = 0; first <= before.update_seq && !storage.housekeeping.is_stopping();
       first += slice) {
    storage.store->reclaim(numbered_keys(space, KeyKind::body, first, first + slice));
  }
}

}  // namespace

bool is_worth_compacting(const DatabaseState& state, uint64_t threshold_bytes) {
  // Compaction rewrites the whole database, so waiting for a share of it keeps the cost of each write
  // constant.
  return state.stale_bytes >= threshold_bytes &&
         3 * state.stale_bytes >= state.body_bytes + state.attachment_bytes;
}

void compact_database(Storage& storage, uint64_t space, CommitChange commit) {
  // After a failed write the store cannot recover while a reader is held, as one is for the commits below.
  commit([](DatabaseTransaction& /*transaction*/) {});
  // The commits below could not mend the store after a failed write, since they are made with a reader open.
  storage.store->recover();
  const auto read = [&] { return DocumentReader(storage.store->snapshot(), *storage.blobs, space); };
  const DatabaseState before = read().state();
  const EngineOptions& options = storage.options;
  const NeedsAncestors needs_ancestors = options.needs_ancestors ? options.needs_ancestors(read()) : nullptr;
  for (Sequence done = before.compacted_seq; done < before.update_seq;) {
    if (storage.housekeeping.is_stopping()) return;
    const DocumentReader reader = read();
    const std::vector<DocumentHead> heads = reader.changes(done, documents_per_step);
    const Trims candidates =
        with_ancestors(reader, heads, needs_ancestors, options.kept_ancestor_generations);
    for (const Trims& trims : with_old_bodies(reader, candidates)) {
      commit([&](DatabaseTransaction& transaction) {
        drop_old_bodies(transaction, trims);
        transaction.state().compacted_seq = done;
      });
    }
    done = heads.empty() ? before.update_seq : heads.back().sequence;
  }
  commit([&](DatabaseTransaction& transaction) {
    DatabaseState& state = transaction.state();
    state.compacted_seq = before.update_seq;
    // What is left of the estimate counts only the writes that came meanwhile.
    state.stale_bytes -= std::min(state.stale_bytes, before.stale_bytes);
  });
  remove_orphan_blobs(storage, space);
  drop_stale_partials(storage);
  reclaim(storage, space, before);
}

void remove_unused_blobs(Storage& storage, uint64_t space, std::vector<std::string> blobs) {
  keep_unused(*storage.store->snapshot(), space, blobs);
  for (const std::string& blob : blobs) storage.blobs->remove(space, blob);
}

void clear_deleted_space(Storage& storage, uint64_t space) {
  const KeyRange keys = KeyRange::with_prefix(space_prefix(space));
  storage.blobs->remove_all(space);
  if (!storage.store->erase_range(keys, [&] { return !storage.housekeeping.is_stopping(); })) return;
  if (storage.store->disk_size(keys) >= min_bytes_worth_reclaiming) storage.store->reclaim(keys);
  storage.committer.run([&](Transaction& transaction) {
    transaction.erase(make_key(folder_space, KeyKind::deleted_space, space));
  });
}

}  // namespace coppice
