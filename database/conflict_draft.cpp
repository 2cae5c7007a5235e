#include "database/conflict_draft.hpp"

#include <algorithm>
#include <unordered_map>

#include "database/merge/values.hpp"
#include "engine/document_json.hpp"
#include "support/json_writer.hpp"

namespace coppice {
namespace {

Error stale_pick(std::string_view what) {
  return {"conflict", concat('`', what, "` is not part of this conflict. Read the conflict again.")};
}

/// Writes the document that takes each differing field from one side, and the rest from the winner.
class Composer {
 public:
  explicit Composer(std::span<const Document> sides) : sides_(sides) {}

  void take(const std::string& field, size_t side) { side_by_field_.emplace(field, side); }
  bool takes(const std::string& field) const { return side_by_field_.contains(field); }

  Document compose() const {
    std::vector<JsonView> bodies;
    for (const Document& side : sides_) bodies.push_back(JsonView::trusted(side.body));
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
    if (std::all_of(members.begin(), members.end(), has_object)) {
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
  std::unordered_map<std::string, size_t> side_by_field_;
};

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
    picks.emplace(member.key.string(), RevId::parse(member.value.string()));
  }
  return picks;
}

void FieldChoice::write_json(JsonWriter& writer) const {
  writer.begin_object().field("field", field).field("take", taken);
  writer.field("changed", changed).field("clash", is_clash).end_object();
}

void ConflictDraft::write_json(JsonWriter& writer) const {
  writer.begin_object().field("revs", revs).field("fields", choices).key("doc").begin_object();
  const Json document = document_json(content);
  for (const JsonMember& member : document.view().members()) {
    if (member.raw_name() != "_id") writer.field(member);
  }
  writer.end_object().end_object();
}

ConflictDraft draft_resolution(const Conflict& conflict, const FieldPicks& picks) {
  ConflictDraft draft{.revs = conflict.summary.revs};
  Composer composer(conflict.sides);
  for (const FieldDifference& difference : conflict.differences) {
    FieldChoice& choice = draft.choices.emplace_back(suggest(difference, draft.revs));
    if (const auto picked = picks.find(choice.field); picked != picks.end()) choice.taken = picked->second;
    const auto side = std::find(draft.revs.begin(), draft.revs.end(), choice.taken);
    if (side == draft.revs.end()) throw stale_pick(choice.taken.str());
    composer.take(choice.field, side - draft.revs.begin());
  }
  for (const auto& [field, rev] : picks) {
    if (!composer.takes(field)) throw stale_pick(field);
  }
  draft.content = composer.compose();
  return draft;
}

}  // namespace coppice
