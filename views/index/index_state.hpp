#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/lineage.hpp"

namespace coppice {

/// An index's record, written with the pages of each update.
struct IndexState {
  /// Prefixes its pages. It is random, and an index that is built anew gets another.
  uint64_t number = 0;
  /// The DatabaseIdentity::instance and the collator_version that it was built from.
  std::string instance;
  std::string collator;

  Sequence sequence = 0;
  /// The last `sequence` at which it had caught up, or 0. Between two of those, a
  /// document that changed twice may still have its oldest rows.
  Sequence whole_at = 0;
  uint64_t purge_seq = 0;
  /// The state of the database that the last update read, which may be past `sequence`.
  Lineage lineage;

  uint64_t next_page = 1;
  /// Each view's root, an encoded Subtree.
  std::vector<std::string> view_roots;
  /// The root of the tree that leads from each document's id to its rows' keys.
  std::string keys_root;

  /// The size of all its pages.
  uint64_t bytes() const;

  std::string encode() const;
  /// Throws Error "corruption".
  static IndexState decode(std::string_view encoded);
};

}  // namespace coppice
