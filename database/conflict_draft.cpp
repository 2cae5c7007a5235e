#include "database/conflict_draft.hpp"

#include <algorithm>
#include <optional>
#include <utility>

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

/// The differing fields inside one object, found without spelling out its path for each member.
class DifferingFields {
 public:
  /// A field's whole name, and its place in Conflict::differences.
  using Entry = std::pair<std::string_view, size_t>;

  static std::vector<Entry> sorted(std::span<const FieldDifference> differences) {
    std::vector<Entry> entries;
    for (const FieldDifference& difference : differences)
      entries.emplace_back(difference.field, entries.size());
    std::sort(entries.begin(), entries.end());
    return entries;
  }

  /// The entries are sorted, and their names all start with the object's path, which is so long.
  explicit DifferingFields(std::span<const Entry> entries, size_t path_size = 0)
      : entries_(entries), path_size_(path_size) {}

  std::optional<size_t> place_of(std::string_view name) const {
    const auto found = first_from(name);
    return found != entries_.end() && name_of(*found) == name ? std::optional(found->second) : std::nullopt;
  }

  DifferingFields inside(const std::string& step) const {
    const std::string start = step + '.';
    const auto first = first_from(start);
    const auto last = std::partition_point(
        first, entries_.end(), [&](const Entry& entry) { return name_of(entry).starts_with(start); });
    return DifferingFields(std::span<const Entry>(first, last), path_size_ + start.size());
  }

 private:
  std::string_view name_of(const Entry& entry) const { return entry.first.substr(path_size_); }
  std::span<const Entry>::iterator first_from(std::string_view name) const {
    return std::partition_point(entries_.begin(), entries_.end(),
                                [&](const Entry& entry) { return name_of(entry) < name; });
  }

  std::span<const Entry> entries_;
  size_t path_size_;
};

/// Writes the document that takes each differing field from one side, and the rest from the winner.
class Composer {
 public:
  /// `merged` counts as one more side, after the last.
  Composer(std::span<const Document> sides, JsonView merged) : sides_(sides), merged_(merged) {}

  /// Call it for each difference in turn.
  void take(size_t side) { taken_.push_back(side); }

  Document compose(const DifferingFields& fields) const {
    std::vector<JsonView> bodies;
    for (const Document& side : sides_) bodies.push_back(JsonView::trusted(side.body));
    bodies.push_back(merged_);
    std::string body;
    JsonWriter writer(body);
    write_object(writer, bodies, fields);
    return {.body = std::move(body), .attachments = attachments(fields)};
  }

 private:
  size_t side_of(std::optional<size_t> difference) const { return difference ? taken_[*difference] : 0; }

  void write_object(JsonWriter& writer, std::span<const JsonView> objects,
                    const DifferingFields& fields) const {
    const std::vector<KeyedValues> members(objects.begin(), objects.end());
    KeyedValues seen;
    writer.begin_object();
    for (const KeyedValues& object : members) {
      for (const KeyedValues::Entry& member : object.entries()) {
        if (seen.add(member.key, member.value)) write_member(writer, members, member.key, fields);
      }
    }
    writer.end_object();
  }

  void write_member(JsonWriter& writer, std::span<const KeyedValues> members, std::string_view key,
                    const DifferingFields& fields) const {
    const JsonView name = JsonView::trusted(key);
    const std::string step = path_step(name);
    const std::optional<size_t> difference = fields.place_of(step);
    const auto has_object = [&](const KeyedValues& side) { return side.find(key).is_object(); };
    if (!difference && std::all_of(members.begin(), members.end() - 1, has_object)) {
      std::vector<JsonView> objects;
      for (const KeyedValues& side : members) objects.push_back(side.find(key));
      write_object(writer.key(name.string()), objects, fields.inside(step));
    } else if (const JsonView value = members[side_of(difference)].find(key); value.exists()) {
      writer.field(JsonMember{name, value});
    }
  }

  std::vector<Attachment> attachments(const DifferingFields& fields) const {
    std::vector<Attachment> taken;
    for (size_t side = 0; side < sides_.size(); ++side) {
      for (const Attachment& attachment : sides_[side].attachments) {
        if (side_of(fields.place_of("_attachments." + path_step(to_json(attachment.name)))) == side)
          taken.push_back(attachment);
      }
    }
    return taken;
  }

  std::span<const Document> sides_;
  JsonView merged_;
  std::vector<size_t> taken_;
};

/// What the merge rule makes of two sides that it cannot merge whole. The conflict must outlive it.
class PartialMerge {
 public:
  PartialMerge(const Database& database, const Conflict& conflict, const DifferingFields& fields)
      : clashes_(conflict.summary.obstacle.fields), values_(conflict.differences.size()) {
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
    index(body_, fields);
  }
  PartialMerge(const PartialMerge&) = delete;
  PartialMerge& operator=(const PartialMerge&) = delete;

  JsonView body() const { return body_; }

  void improve(FieldChoice& choice, size_t difference, JsonView winners_value) const {
    const JsonView merged = values_[difference];
    if (choice.changed.size() < 2 || !merged.exists()) return;
    choice.is_clash = choice.is_clash && may_clash_in(choice.field);
    if (same_value(merged, winners_value)) return;
    choice.merged = Json(merged);
    choice.taken = {};
  }

 private:
  void index(JsonView object, const DifferingFields& fields) {
    for (const JsonMember& member : object.members()) {
      const std::string step = path_step(member.key);
      if (const std::optional<size_t> difference = fields.place_of(step)) {
        values_[*difference] = member.value;
      } else {
        index(member.value, fields.inside(step));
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
  /// One for each difference.
  std::vector<JsonView> values_;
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
  const std::vector<DifferingFields::Entry> names = DifferingFields::sorted(conflict.differences);
  const DifferingFields fields(names);
  const PartialMerge partial(database, conflict, fields);
  ConflictDraft draft{.revs = conflict.summary.revs};
  Composer composer(conflict.sides, partial.body());
  for (const FieldDifference& difference : conflict.differences) {
    FieldChoice& choice = draft.choices.emplace_back(suggest(difference, draft.revs));
    partial.improve(choice, draft.choices.size() - 1, difference.sides.front());
    if (const auto picked = picks.find(choice.field); picked != picks.end()) choice.taken = picked->second;
    composer.take(side_taken(choice, draft.revs));
  }
  for (const auto& [field, rev] : picks) {
    if (!fields.place_of(field)) throw stale_pick(field);
  }
  draft.content = composer.compose(fields);
  return draft;
}

}  // namespace coppice
