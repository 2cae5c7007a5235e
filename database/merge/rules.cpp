#include "database/merge/rules.hpp"

#include <algorithm>
#include <array>

#include "support/error.hpp"
#include "support/json_writer.hpp"
#include "support/log.hpp"

namespace coppice {
namespace {

// Rules and their fields are searched one by one, for each conflict and, with a counter, for each edit.
constexpr size_t max_rules_per_design = 200;
constexpr size_t max_fields_per_rule = 1000;

constexpr std::array<std::pair<std::string_view, Policy>, 6> named_policies = {{{"counter", Policy::counter},
                                                                                {"set", Policy::set},
                                                                                {"text", Policy::text},
                                                                                {"max", Policy::max},
                                                                                {"min", Policy::min},
                                                                                {"winner", Policy::winner}}};

Error mistake(std::string_view path, std::string_view problem) {
  return {"invalid_design_doc", concat('`', path, "` ", problem)};
}

mango::FieldPath parse_field_path(const std::string& text, std::string_view path) {
  try {
    return mango::FieldPath(text);
  } catch (const Error&) {
    throw mistake(path, "is not a valid field name");
  }
}

void read_policy(JsonView json, const std::string& path, FieldRule& field) {
  if (json.is_object() && json.size() == 1 && json["by"].exists()) {
    if (!json["by"].is_string()) throw mistake(path + ".by", "must be the name of a field");
    field.policy = Policy::by_key;
    field.key = parse_field_path(json["by"].string(), path + ".by");
    return;
  }
  const std::string name = json.string();
  for (const auto& [known, policy] : named_policies) {
    if (name != known) continue;
    field.policy = policy;
    return;
  }
  throw mistake(path, R"(must be "counter", "set", "text", "max", "min", "winner" or {"by": FIELD})");
}

bool merges_inside(Policy policy) { return policy == Policy::none || policy == Policy::by_key; }

FieldRule& inner_field(FieldRule& outer, std::string_view name) {
  std::string json_name = to_json(name).text();
  for (FieldRule& field : outer.inner) {
    if (field.name == json_name) return field;
  }
  return outer.inner.emplace_back(FieldRule{.name = std::move(json_name)});
}

void add_field(FieldRule& root, const JsonMember& member, const std::string& fields_path) {
  const std::string path = concat(fields_path, '.', member.key.string());
  const mango::FieldPath name = parse_field_path(member.key.string(), path);
  if (!name.is_in_body()) throw mistake(path, "is reserved, and cannot have a policy");
  FieldRule given;
  read_policy(member.value, path, given);

  FieldRule* field = &root;
  for (const mango::FieldPath::Step& step : name.steps()) {
    if (!merges_inside(field->policy)) throw mistake(path, "lies inside a field that has its own policy");
    field->counts |= given.policy == Policy::counter;
    field = &inner_field(*field, step.name);
  }
  if (field->policy != Policy::none) throw mistake(path, "is named twice");
  if (!field->inner.empty() && !merges_inside(given.policy))
    throw mistake(path, "holds a field that has its own policy");
  field->counts |= given.policy == Policy::counter;
  field->policy = given.policy;
  field->key = std::move(given.key);
}

Selector parse_selector(JsonView json, const std::string& path) {
  if (!json.is_object()) throw mistake(path, "must be an object; {} selects every document");
  try {
    return Selector(json);
  } catch (const Error& error) {
    throw mistake(path, "is not a valid selector: " + error.reason());
  }
}

FieldRule parse_fields(JsonView json, const std::string& path) {
  if (json.exists() && !json.is_object()) throw mistake(path, "must be an object");
  if (json.size() > max_fields_per_rule)
    throw mistake(path, concat("has more than ", max_fields_per_rule, " fields"));
  FieldRule root;
  for (const JsonMember& member : json.members()) add_field(root, member, path);
  return root;
}

MergeRule parse_rule(JsonView json, const std::string& path) {
  if (!json.is_object()) throw mistake(path, "must be an object");
  for (const JsonMember& member : json.members()) {
    const std::string name = member.key.string();
    if (name != "selector" && name != "fields" && name != "otherwise")
      throw mistake(concat(path, '.', name), "is unknown; a rule has `selector`, `fields` and `otherwise`");
  }
  const std::string otherwise = json["otherwise"].exists() ? json["otherwise"].string() : "keep";
  if (otherwise != "keep" && otherwise != "winner")
    throw mistake(path + ".otherwise", R"(must be "keep" or "winner")");
  FieldRule fields = parse_fields(json["fields"], path + ".fields");
  return {.selector = parse_selector(json["selector"], path + ".selector"),
          .fields = std::move(fields),
          .winner_takes_clashes = otherwise == "winner"};
}

}  // namespace

const FieldRule& FieldRule::find(std::string_view json_name) const {
  static const FieldRule no_rule;
  for (const FieldRule& field : inner) {
    if (field.name == json_name) return field;
  }
  return no_rule;
}

bool MergeRule::covers(const Document& document) const {
  if (is_design_id(document.id) || is_local_id(document.id)) return false;
  try {
    return selector.matches(document);
  } catch (const Error& error) {
    // The bound on a regular expression's work is the same on every replica.
    if (error.name() != "regex_too_costly") throw;
    return false;
  }
}

void MergeRules::add_from(JsonView design_document) {
  const JsonView list = design_document["merge"];
  if (list.exists() && !list.is_array()) throw mistake("merge", "must be an array of rules");
  if (list.size() > max_rules_per_design)
    throw mistake("merge", concat("has more than ", max_rules_per_design, " rules"));
  std::vector<MergeRule> parsed;
  for (const JsonView rule : list.elements())
    parsed.push_back(parse_rule(rule, concat("merge[", parsed.size(), ']')));
  std::move(parsed.begin(), parsed.end(), std::back_inserter(rules_));
}

void MergeRules::add_if_sound(JsonView design_document) {
  try {
    add_from(design_document);
  } catch (const Error& error) {
    write_log(LogLevel::warning, "Ignoring a design document's merge rules: " + error.reason());
  }
}

const MergeRule* MergeRules::find(const Document& one, const Document& other) const {
  for (const MergeRule& rule : rules_) {
    if (rule.covers(one) && rule.covers(other)) return &rule;
  }
  return nullptr;
}

bool MergeRules::covers(const Document& document) const {
  return std::any_of(rules_.begin(), rules_.end(),
                     [&](const MergeRule& rule) { return rule.covers(document); });
}

bool MergeRules::counts(const Document& document) const {
  return std::any_of(rules_.begin(), rules_.end(),
                     [&](const MergeRule& rule) { return rule.fields.counts && rule.covers(document); });
}

}  // namespace coppice
