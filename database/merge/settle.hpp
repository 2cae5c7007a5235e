#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "database/database.hpp"
#include "engine/engine.hpp"

// Applying a database's merge rules to its conflicts. Writes do this by themselves. These wait for the disk
// and may run scripts, and do nothing in a database with no rule.
namespace coppice {

struct Settled {
  /// The documents that are still in conflict, in order.
  std::vector<std::string> standing;
  /// The ancestors whose bodies would let some of them merge. A peer may have them.
  std::vector<DocumentRevisions> missing_bases;
  /// From settle_page: the id at which the next page starts, unless this was the last.
  std::optional<std::string> next;
};

/// Merges what can be merged of these documents. Each merge and its tombstone share a commit, which does not
/// touch a document that has changed meanwhile.
Settled settle(const Database& database, std::vector<std::string> ids);

/// The same for a page of all the database's conflicts, in order of id.
Settled settle_page(const Database& database, std::string_view start = {});

/// Settles the conflicts that a write has left, and brings `in_conflict` up to date. After a design document
/// it settles the first page of all conflicts, and leaves the rest to the folder's MergeQueue. So does a
/// failure, which is not the write's.
void settle_after_write(const Database& database, std::span<WriteResult> results);

/// Whether that would have anything to look at.
bool needs_settling(std::span<const WriteResult> results);

/// For EngineOptions::needs_ancestors: the documents that a rule covers.
NeedsAncestors documents_under_rules(const DocumentReader& reader);

}  // namespace coppice
