#pragma once

#include <map>
#include <string>
#include <vector>

#include "database/conflicts.hpp"

// Putting a resolution together field by field. Nothing is saved: the result is for resolve_conflict.
namespace coppice {

/// The side to take a field from, by the field's name in Conflict::differences.
using FieldPicks = std::map<std::string, RevId, std::less<>>;

/// From `{FIELD: REV}`, or from nothing. Throws Error "bad_request".
FieldPicks parse_field_picks(JsonView json);

struct FieldChoice {
  std::string field;
  RevId taken;
  /// The sides whose value is not the ancestor's. With no ancestor, those that have the field.
  std::vector<RevId> changed;
  /// Those sides disagree, so whichever is taken, somebody's change is dropped.
  bool is_clash = false;

  void write_json(JsonWriter& writer) const;
};

struct ConflictDraft {
  std::vector<RevId> revs;
  /// In the order of Conflict::differences.
  std::vector<FieldChoice> choices;
  /// With no id or revision, and with its attachments as stubs.
  Document content;

  void write_json(JsonWriter& writer) const;
};

/// A field that is not picked comes from the first side, in winning order, that changed it. Throws Error
/// "conflict" for a pick that names no side or no difference, as it does once the sides have moved on.
ConflictDraft draft_resolution(const Conflict& conflict, const FieldPicks& picks);

}  // namespace coppice
