#pragma once

#include <cstdint>

#include "engine/rev_tree.hpp"
#include "support/error.hpp"

namespace coppice {

/// A database's counters. Every commit writes them with its documents.
struct DatabaseState {
  Sequence update_seq = 0;
  uint64_t purge_seq = 0;
  uint64_t doc_count = 0;
  uint64_t deleted_count = 0;
  /// Documents with more than one live leaf.
  uint64_t conflict_count = 0;
  /// Grows whenever a design document or a setting changes, so caches of those know their age.
  uint64_t rules_version = 0;
  /// Grows with every commit that changes these counters, so that of two states the later is known.
  uint64_t commit_count = 0;
  uint64_t revs_limit = 1000;
  /// How many purges are remembered for indexes to follow.
  uint64_t purged_infos_limit = 1000;
  /// Stored bodies, old revisions included.
  uint64_t body_count = 0;
  uint64_t body_bytes = 0;
  /// Attachments, each content once.
  uint64_t attachment_bytes = 0;
  /// An estimate of the bodies and attachments that were superseded since the last compaction.
  uint64_t stale_bytes = 0;
  /// No document last changed at or before this holds an old body that compaction would drop.
  Sequence compacted_seq = 0;
  /// The sequence at which the access function was set, and a hash of it. Both are 0 if there is none.
  Sequence access_rule = 0;
  uint64_t access_fingerprint = 0;
  /// Unless the second is 0, documents that last changed after the first, and up to the second, may not have
  /// been labelled by that function yet.
  Sequence access_indexed_seq = 0;
  Sequence access_backlog_seq = 0;

  bool operator==(const DatabaseState&) const = default;
};

/// The Error for a database that does not exist.
inline Error missing_database() { return not_found("Database does not exist."); }

}  // namespace coppice
