#pragma once

#include "database/changes.hpp"
#include "replicator/local/arrivals.hpp"
#include "replicator/specification.hpp"

namespace coppice::replication {

ChangesFilter changes_filter(const Database& database, const Selection& selection);
/// The feed that a replication under this selection reads.
ChangesOptions feed_options(const Database& database, const Selection& selection, std::string since);

/// A database's changes as pages, for a replication in this process or at the other end of a stream.
/// It reads the disk, but never waits for a change. One thread at a time may use it.
class Feed {
 public:
  /// Throws what ChangesCursor's constructor throws.
  Feed(const Database& database, const Selection& selection, const ReadChanges& start, const Tuning& tuning);

  /// The page aims at no more than `most_bytes`.
  ChangesPage next(uint64_t most_bytes = UINT64_MAX);
  /// Whether the last page reached the end, and has nothing to tell that the one before it did not.
  bool is_idle() const { return idle_; }
  [[nodiscard]] Subscription watch(std::function<void()> listener) const {
    return cursor_.watch(std::move(listener));
  }

 private:
  void list(const ChangesBatch& batch, ChangesPage& page) const;
  void carry(const ChangesBatch& batch, ChangesPage& page);
  std::vector<RevisionRef> choose_leaves(const ChangesBatch& batch, ChangesPage& page);
  void add_histories(const DocumentReader& reader, std::span<Parcel> parcels, bool may_guess) const;
  size_t history_to_send(std::span<const Revision* const> history, bool may_guess) const;
  bool seems_held(const Revision& revision) const;

  Database database_;
  ChangesCursor cursor_;
  size_t page_documents_;
  uint64_t page_bytes_;
  /// Set if revisions are carried.
  std::shared_ptr<Arrivals> arrivals_;
  SequenceRanges echoes_;

  /// Where the feed started or last caught up, and whether the target held anything of this database then.
  Sequence settled_ = 0;
  bool target_has_history_ = false;
  /// Learned from the last rows, to size the next read.
  uint64_t bytes_per_row_;
  bool caught_up_ = false;
  bool idle_ = false;
};

}  // namespace coppice::replication
