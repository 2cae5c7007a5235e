#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "database/database.hpp"
#include "database/merge/obstacle.hpp"

// The conflict inbox: the documents that have more than one live leaf. It needs no merge rule. These read
// from disk and may run scripts. docs/conflicts.md gives the JSON that the `write_json` methods write.
namespace coppice {

struct ConflictSummary {
  std::string id;
  /// The live leaves, the winner first.
  std::vector<RevId> revs;
  /// Why the first two have not been merged.
  Obstacle obstacle;

  void write_json(JsonWriter& writer) const;
};

struct ConflictPage {
  /// In all of the database that the user may read.
  uint64_t total = 0;
  std::vector<ConflictSummary> rows;
  /// The id that the next page starts at, if there is one.
  std::optional<std::string> next;

  void write_json(JsonWriter& writer) const;
};

inline constexpr size_t default_conflict_page = 100;
/// Each row costs a trial merge, and a page is held in memory.
inline constexpr size_t max_conflict_page = 1000;

/// In order of id, from `start` on. Throws Error "bad_request" for a `limit` past max_conflict_page.
ConflictPage list_conflicts(const Database& database, std::string_view start = {},
                            size_t limit = default_conflict_page);

/// A field that is not the same on every side and in their ancestor. A value is missing where the field is.
struct FieldDifference {
  /// Such as "address.city" or "_attachments.photo".
  std::string field;
  Json ancestor;
  /// In the order of the sides.
  std::vector<Json> sides;
};

struct Conflict {
  ConflictSummary summary;
  /// In the order of `summary.revs`, with their attachments as stubs.
  std::vector<Document> sides;
  /// The newest revision that all sides descend from, unless there is none or its body is gone.
  std::optional<Document> ancestor;
  std::vector<FieldDifference> differences;

  void write_json(JsonWriter& writer) const;
};

/// Throws Error "not_found": "missing", "deleted" or "no_conflict".
Conflict read_conflict(const Database& database, std::string_view id);

struct Resolution {
  /// Every live leaf that the choice was made from, in any order.
  std::vector<RevId> revs;
  /// The side to keep as it is. Leave it empty to give `content` instead.
  RevId pick;
  /// The body, `deleted` and attachments. A stub names an attachment of any side, told by its digest if it
  /// has one.
  Document content;

  /// From `{"revs": […], "pick": REV}` or `{"revs": […], "doc": {…}}`. Throws Error "bad_request".
  static Resolution parse(JsonView json);
};

/// Closes every side and saves the choice, in one commit, and returns the new revision. It is validated as an
/// edit of the winner and a deletion of each other side. Throws, having saved nothing, what Database::put
/// does, and "conflict" if the live leaves are not exactly `resolution.revs`.
RevId resolve_conflict(const Database& database, std::string_view id, Resolution resolution);

}  // namespace coppice
