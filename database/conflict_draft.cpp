#include "database/conflict_draft.hpp"

#include <algorithm>
#include <unordered_map>

#include "database/merge/document_merge.hpp"
#include "database/merge/values.hpp"
#include "database/read_filter.hpp"
#include "engine/document_json.hpp"
#include "support/json_writer.hpp"

namespace coppice {
namespace {

constexpr std::string_view by_rule = "rule";

Error stale_pick(std::string_view what) {
  return {"conflict", concat('`', what, "` is not part of this conflict. Read the conflict again.")};
}

/// Writes the document that takes each differing field from one side, and the rest from the winner.
class Composer {
 public:
  /// `merged` counts as one more side, after the last.
  Composer(std::span<const Document> sides, JsonView merged) : sides_(sides), merged_(merged) {}

  void take(const std::string& field, size_t side) { side_by_field_.emplace(field, side); }
  bool takes(const std::string& field) const { return side_by_field_.contains(field); }

  Document compose() const {
    std::vector<JsonView> bodies;
    for (const Document& side : sides_) bodies.push_back(JsonView::trusted(side.body));
    bodies.push_back(merged_);
    std::string body;
    JsonWriter writer(body);
    write_object(writer, bodies, "");
    return {.body = std::move(body), .attachments = attachments()};
  }

 private:
  size_t side_of(const std::string& field) const {
    const auto found = side_by_field_.find(field);
    return found == side_by_field_.end() ? 0 : found->second;
  }

  void write_object(JsonWriter& writer, std::span<const JsonView> objects, const std::string& prefix) const {
    const std::vector<KeyedValues> members(objects.begin(), objects.end());
    KeyedValues seen;
    writer.begin_object();
    for (const KeyedValues& object : members) {
      for (const KeyedValues::Entry& member : object.entries()) {
        if (seen.add(member.key, member.value)) write_member(writer, members, member.key, prefix);
      }
    }
    writer.end_object();
  }

  void write_member(JsonWriter& writer, std::span<const KeyedValues> members, std::string_view key,
                    const std::string& prefix) const {
    const JsonView name = JsonView::trusted(key);
    const std::string field = prefix + path_step(name);
    const auto has_object = [&](const KeyedValues& side) { return side.find(key).is_object(); };
    if (std::all_of(members.begin(), members.end() - 1, has_object)) {
      std::vector<JsonView> objects;
      for (const KeyedValues& side : members) objects.push_back(side.find(key));
      write_object(writer.key(name.string()), objects, field + '.');
    } else if (const JsonView value = members[side_of(field)].find(key); value.exists()) {
      writer.field(JsonMember{name, value});
    }
  }

  std::vector<Attachment> attachments() const {
    std::vector<Attachment> taken;
    for (size_t side = 0; side < sides_.size(); ++side) {
      for (const Attachment& attachment : sides_[side].attachments) {
        if (side_of("_attachments." + path_step(to_json(attachment.name))) == side)
          taken.push_back(attachment);
      }
    }
    return taken;
  }

  std::span<const Document> sides_;
  JsonView merged_;
  std::unordered_map<std::string, size_t> side_by_field_;
};

/// What the merge rule makes of two sides that it cannot merge whole. The conflict must outlive it.
class PartialMerge {
 public:
  PartialMerge(const Database& database, const Conflict& conflict)
      : clashes_(conflict.summary.obstacle.fields) {
    const ConflictSummary& summary = conflict.summary;
    if (summary.revs.size() != 2 || summary.obstacle.reason != Obstacle::Reason::clash) return;
    const std::shared_ptr<const MergeRules> rules = database.merge_rules();
    const DocumentReader reader = database.store().read();
    std::optional<DocumentRecord> record = ReadFilter(database).record(reader, summary.id);
    const auto is_leaf = [&](const RevId& rev) { return record && record->tree.is_leaf(rev); };
    if (!std::all_of(summary.revs.begin(), summary.revs.end(), is_leaf)) throw update_conflict();
    const NodeIndex winner = record->tree.index_of(summary.revs[0]);
    const NodeIndex loser = record->tree.index_of(summary.revs[1]);
    body_ =
        DocumentMerge(reader, *rules, summary.id, std::move(record->tree)).try_step(winner, loser).partial;
    for (const FieldDifference& difference : conflict.differences) values_[difference.field] = {};
    index(body_, "");
  }
  PartialMerge(const PartialMerge&) = delete;
  PartialMerge& operator=(const PartialMerge&) = delete;

  JsonView body() const { return body_; }

  void improve(FieldChoice& choice, JsonView winners_value) const {
    const auto found = values_.find(choice.field);
    if (choice.changed.size() < 2 || found == values_.end() || !found->second.exists()) return;
    choice.is_clash = choice.is_clash && may_clash_in(choice.field);
    if (same_value(found->second, winners_value)) return;
    choice.merged = Json(found->second);
    choice.taken = {};
  }

 private:
  void index(JsonView object, const std::string& prefix) {
    for (const JsonMember& member : object.members()) {
      const std::string field = prefix + path_step(member.key);
      const auto wanted = values_.find(field);
      if (wanted == values_.end()) {
        index(member.value, field + '.');
      } else {
        wanted->second = member.value;
      }
    }
  }

  /// A clash may be named inside the field, as `items["milk"].note` is, or around it.
  bool may_clash_in(std::string_view field) const {
    const auto holds = [](std::string_view outer, std::string_view inner) {
      return inner.starts_with(outer) &&
             (inner.size() == outer.size() || inner[outer.size()] == '.' || inner[outer.size()] == '[');
    };
    return clashes_.size() >= max_reported_clashes ||
           std::any_of(clashes_.begin(), clashes_.end(),
                       [&](std::string_view clash) { return holds(field, clash) || holds(clash, field); });
  }

  const std::vector<std::string>& clashes_;
  Json body_;
  /// Of the fields that differ.
  std::unordered_map<std::string_view, JsonView> values_;
};

/// As Composer numbers them.
size_t side_taken(const FieldChoice& choice, std::span<const RevId> revs) {
  const auto side = std::find(revs.begin(), revs.end(), choice.taken);
  if (side == revs.end() && !(choice.taken.empty() && choice.merged.exists()))
    throw stale_pick(choice.taken.empty() ? std::string(by_rule) : choice.taken.str());
  return side - revs.begin();
}

FieldChoice suggest(const FieldDifference& difference, std::span<const RevId> revs) {
  FieldChoice choice{.field = difference.field, .taken = revs.front()};
  JsonView first_change;
  for (size_t side = 0; side < revs.size(); ++side) {
    const JsonView value = difference.sides[side];
    if (same_value(value, difference.ancestor)) continue;
    if (choice.changed.empty()) {
      choice.taken = revs[side];
      first_change = value;
    }
    choice.changed.push_back(revs[side]);
    choice.is_clash = choice.is_clash || !same_value(value, first_change);
  }
  return choice;
}

}  // namespace

FieldPicks parse_field_picks(JsonView json) {
  if (json.exists() && !json.is_object()) throw bad_request("`take` must be an object.");
  FieldPicks picks;
  for (const JsonMember& member : json.members()) {
    if (!member.value.is_string()) throw bad_request("`take` must name revisions by strings.");
    const std::string side = member.value.string();
    picks.emplace(member.key.string(), side == by_rule ? RevId() : RevId::parse(side));
  }
  return picks;
}

void FieldChoice::write_json(JsonWriter& writer) const {
  writer.begin_object()
      .field("field", field)
      .field("take", taken.empty() ? std::string(by_rule) : taken.str());
  writer.field("changed", changed).field("clash", is_clash);
  if (merged.exists()) writer.field("merged", merged.view());
  writer.end_object();
}

void ConflictDraft::write_json(JsonWriter& writer) const {
  writer.begin_object().field("revs", revs).field("fields", choices).key("doc").begin_object();
  const Json document = document_json(content);
  for (const JsonMember& member : document.view().members()) {
    if (member.raw_name() != "_id") writer.field(member);
  }
  writer.end_object().end_object();
}

ConflictDraft draft_resolution(const Database& database, std::string_view id, const FieldPicks& picks) {
  const Conflict conflict = read_conflict(database, id);
  const PartialMerge partial(database, conflict);
  ConflictDraft draft{.revs = conflict.summary.revs};
  Composer composer(conflict.sides, partial.body());
  for (const FieldDifference& difference : conflict.differences) {
    FieldChoice& choice = draft.choices.emplace_back(suggest(difference, draft.revs));
    partial.improve(choice, difference.sides.front());
    if (const auto picked = picks.find(choice.field); picked != picks.end()) choice.taken = picked->second;
    composer.take(choice.field, side_taken(choice, draft.revs));
  }
  for (const auto& [field, rev] : picks) {
    if (!composer.takes(field)) throw stale_pick(field);
  }
  draft.content = composer.compose();
  return draft;
}

}  // namespace coppice
