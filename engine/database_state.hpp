#pragma once

#include <cstdint>
#include <string>

#include "engine/rev_tree.hpp"

namespace coppice {

/// A database's counters. Every commit writes them with its documents.
struct DatabaseState {
  Sequence update_seq = 0;
  uint64_t purge_seq = 0;
  uint64_t doc_count = 0;
  uint64_t deleted_count = 0;
  /// Grows whenever a design document or a setting changes, so caches of those know their age.
  uint64_t rules_version = 0;
  uint64_t revs_limit = 1000;
  /// How many purges are remembered for indexes to follow.
  uint64_t purged_infos_limit = 1000;
  /// Stored bodies, old revisions included.
  uint64_t body_count = 0;
  uint64_t body_bytes = 0;
  /// Attachments, each content once.
  uint64_t attachment_bytes = 0;
  /// Bodies that were superseded since the last compaction.
  uint64_t stale_body_count = 0;
  /// No document last changed at or before this holds an old body.
  Sequence compacted_seq = 0;

  bool operator==(const DatabaseState&) const = default;
};

}  // namespace coppice
