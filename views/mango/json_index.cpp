#include "views/mango/json_index.hpp"

#include <algorithm>

#include "engine/document_json.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"
#include "views/mango/condition.hpp"

namespace coppice::mango {
namespace {

// Change it with any rule that decides an index's rows, so that old indexes are rebuilt.
constexpr std::string_view rows_version = "mango 2";

std::string hash_of(std::string_view text) { return to_hex(digest(DigestKind::sha1, text)); }

/// `{"a": "asc", "b": "asc"}` as `[{"a": "asc"}, {"b": "asc"}]`.
Json as_sort_list(JsonView fields) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_array();
  for (const JsonMember& field : fields.members()) writer.begin_object().field(field).end_object();
  writer.end_array();
  return Json::trusted(std::move(text));
}

/// Indexes made before CouchDB 2.1 call it `selector`.
JsonView filter_of(JsonView map) {
  for (const std::string_view name : {"partial_filter_selector", "selector"}) {
    if (map[name].exists() && map[name].text() != "{}") return map[name];
  }
  return {};
}

std::optional<std::string> name_option(JsonView value) {
  if (!value.exists()) return std::nullopt;
  if (!value.is_string()) throw Error("invalid_string", concat("Invalid string: ", value.text()));
  std::string name = value.string();
  if (name.empty() || name == design_prefix) {
    throw Error("invalid_empty_string", "Index name or ddoc cannot be empty string");
  }
  return name;
}

void check_type(JsonView value) {
  const std::string type = name_option(value).value_or("json");
  if (type == "text" || type == "nouveau") {
    throw Error("required index service unavailable",
                "Full-text indexes are not supported. Use type `json`.");
  }
  if (type != "json") throw Error("invalid_index", concat("Invalid type for index: ", type));
}

Json view_for(JsonView index) {
  if (!index.is_object())
    throw Error("invalid_index", concat("JSON indexes must be an object, not: ", index.text()));
  check_keys(index, {"fields", "partial_filter_selector"});
  const JsonView filter = index["partial_filter_selector"];
  const Json map =
      json_object({{"fields", Sort::parse(index["fields"]).as_object().view()},
                   {"partial_filter_selector", (filter.exists() ? Selector(filter) : Selector()).root()}});
  return json_object(
      {{"map", map.view()}, {"reduce", "_count"}, {"options", json_object({{"def", index}}).view()}});
}

}  // namespace

std::optional<JsonIndex> JsonIndex::parse(const DesignDocument& design, const ViewDefinition& view,
                                          bool database_is_partitioned) {
  const JsonView map = view.json["map"];
  if (!design.is_mango() || !map["fields"].is_object()) return std::nullopt;
  JsonIndex index{.design_id = design.id,
                  .name = view.name,
                  .partitioned = database_is_partitioned && design.partitioned.value_or(true),
                  .map = Json(map)};
  const JsonView filter = filter_of(map);
  try {
    index.columns = Sort::parse(as_sort_list(map["fields"])).fields;
    if (filter.exists()) index.filter.emplace(filter);
  } catch (const Error&) {
    return std::nullopt;
  }
  std::vector<std::string_view> names;
  for (const FieldPath& column : index.columns) names.emplace_back(column.text());
  index.signature =
      hash_of(concat(rows_version, index.partitioned ? 'p' : 'g', to_json(names).text(), filter.text()));
  return index;
}

bool JsonIndex::make_key(const Document& document, std::string_view extra_members, std::string& key) const {
  if (filter && !filter->matches(document, extra_members)) return false;
  const bool body_is_enough = std::all_of(columns.begin(), columns.end(),
                                          [](const FieldPath& column) { return column.is_in_body(); });
  const Json whole = body_is_enough ? Json() : document_json(document, {.extra_members = extra_members});
  const JsonView root = body_is_enough ? JsonView::trusted(document.body) : whole.view();

  key.clear();
  JsonWriter writer(key);
  writer.begin_array();
  for (const FieldPath& column : columns) {
    const JsonView value = column.find(root).value;
    if (!value.exists()) return false;
    writer.value(value);
  }
  writer.end_array();
  return true;
}

void JsonIndex::write_json(JsonWriter& writer) const {
  writer.begin_object().field("ddoc", design_id).field("name", name).field("type", "json");
  writer.field("partitioned", partitioned).key("def").begin_object();
  writer.field("fields", as_sort_list(map["fields"]).view());
  for (const JsonMember& member : map.view().members()) {
    if (member.raw_name() != "fields" && member.value.text() != "{}") writer.field(member);
  }
  writer.end_object().end_object();
}

JsonView all_docs_index_json() {
  return JsonView::trusted(
      R"({"ddoc":null,"name":"_all_docs","type":"special","def":{"fields":[{"_id":"asc"}]}})");
}

IndexRequest IndexRequest::parse(JsonView body) {
  check_keys(body, {"index", "type", "name", "ddoc", "partitioned", "w"});
  check_type(body["type"]);
  positive_option(body["w"], 1);
  const std::optional<std::string> name = name_option(body["name"]);
  const std::optional<std::string> design = name_option(body["ddoc"]);

  IndexRequest request{.view = view_for(body["index"])};
  const JsonView partitioned = body["partitioned"];
  if (partitioned.exists() && partitioned.string() != "db_default")
    request.partitioned = boolean_option(partitioned, false);
  const std::string hash = hash_of(
      concat(request.view["map"].text(), body["name"].text(), ' ', body["ddoc"].text(), partitioned.text()));
  request.name = name.value_or(hash);
  request.design_id = design_id_of(design.value_or(hash));
  return request;
}

}  // namespace coppice::mango
