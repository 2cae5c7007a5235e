#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "database/database.hpp"
#include "engine/revision_ids.hpp"

// A document's revision tree, explained for people. docs/conflicts.md gives its JSON.
namespace coppice {

/// The first step of the winning order that puts a leaf behind the winner.
enum class Defeat : uint8_t { deleted, generation, hash };

struct HistoryEntry {
  Revision revision;
  /// Empty for a root.
  RevId parent;
  RevisionKind kind = RevisionKind::edit;
  /// The side that a merge took in. Empty if that has not arrived, or was stemmed.
  RevId merged;
  bool is_leaf = false;
  /// For every leaf but the winner.
  std::optional<Defeat> defeat;

  void write_json(JsonWriter& writer) const;
};

struct History {
  std::string id;
  /// The leaves in winning order, then their ancestors, the highest id first.
  std::vector<HistoryEntry> entries;

  void write_json(JsonWriter& writer) const;
};

/// For whoever may read the document, even a deleted one. Throws Error "not_found".
History read_history(const Database& database, std::string_view id);

}  // namespace coppice
