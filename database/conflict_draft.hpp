#pragma once

#include <map>
#include <string>
#include <vector>

#include "database/conflicts.hpp"

// Putting a resolution together field by field. Nothing is saved: the result is for resolve_conflict.
namespace coppice {

/// The side to take a field from, by the field's name in Conflict::differences. An empty id stands for what
/// the merge rule makes of it.
using FieldPicks = std::map<std::string, RevId, std::less<>>;

/// From `{FIELD: REV or "rule"}`, or from nothing. Throws Error "bad_request".
FieldPicks parse_field_picks(JsonView json);

struct FieldChoice {
  std::string field;
  /// Empty for `merged`.
  RevId taken;
  /// The sides whose value is not the ancestor's. With no ancestor, those that have the field.
  std::vector<RevId> changed;
  /// Those sides disagree and no rule settles it, so whichever is taken, somebody's change is dropped.
  bool is_clash = false;
  /// What the merge rule makes of both sides' changes, such as a counter's sum. Missing if that is just the
  /// winner's value.
  Json merged;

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

/// A field that is not picked is as the rule merges it, or else comes from the first side, in winning order,
/// that changed it. Throws what read_conflict does, and Error "conflict" for a pick that names no side or no
/// difference, as it does once the sides have moved on.
ConflictDraft draft_resolution(const Database& database, std::string_view id, const FieldPicks& picks);

}  // namespace coppice
