#include "views/mango/find_query.hpp"

#include "engine/document.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"

namespace coppice::mango {
namespace {

// A bookmark is this mark, the index's tag, a colon and the position.
constexpr std::string_view bookmark_mark = "b1";
constexpr size_t index_tag_length = 8;

std::vector<std::string> parse_use_index(JsonView json) {
  std::vector<std::string> names;
  if (!json.exists() || json.is_null()) return names;
  if (json.is_string()) {
    const std::string whole = json.string();
    const std::string_view path =
        std::string_view(whole).substr(is_design_id(whole) ? design_prefix.size() : 0);
    const size_t slash = path.find('/');
    names.emplace_back(path.substr(0, slash));
    if (slash != std::string_view::npos) names.emplace_back(path.substr(slash + 1));
    return names;
  }
  for (const JsonView name : json.elements()) {
    if (name.is_string()) names.push_back(name.string());
  }
  if (!json.is_array() || names.size() != json.size() || names.size() > 2) {
    throw Error("invalid_index_name", concat("Invalid index name: ", json.text()));
  }
  if (!names.empty() && is_design_id(names[0])) names[0].erase(0, design_prefix.size());
  return names;
}

bool parse_stale(JsonView json) {
  if (!json.exists() || json.is_false()) return false;
  if (json.string() == "ok") return true;
  throw Error("invalid_ok_or_false_value", concat("`stale` must be \"ok\" or false, not: ", json.text()));
}

std::optional<std::string> parse_partition(JsonView json) {
  if (!json.exists() || json.text() == R"("")") return std::nullopt;
  if (!json.is_string()) throw Error("illegal_partition", "Partition must be a string");
  return json.string();
}

}  // namespace

Bookmark Bookmark::parse(JsonView json) {
  const std::string bytes = from_base64url(json.string()).value_or("");
  const size_t colon = bytes.find(':');
  if (!bytes.starts_with(bookmark_mark) || colon == std::string::npos) {
    throw Error("invalid_bookmark", concat("Invalid bookmark value: ", json.text()));
  }
  return {bytes.substr(bookmark_mark.size(), colon - bookmark_mark.size()), bytes.substr(colon + 1)};
}

std::string Bookmark::index_tag(std::string_view signature) {
  return std::string(signature.substr(0, index_tag_length));
}

std::string Bookmark::text() const { return to_base64url(concat(bookmark_mark, index, ':', position)); }

FindQuery FindQuery::parse(JsonView body) {
  check_keys(body, {"selector", "limit", "skip", "sort", "fields", "use_index", "bookmark", "partition", "r",
                    "conflicts", "stale", "update", "stable", "execution_stats"});
  FindQuery query{.selector = Selector(body["selector"])};
  for (const JsonMember& member : body.members()) {
    const std::string_view name = member.raw_name();
    const JsonView value = member.value;
    if (name == "limit") query.limit = count_option(value, default_limit);
    if (name == "skip") query.skip = count_option(value, 0);
    if (name == "sort") query.sort = Sort::parse(value);
    if (name == "fields") query.fields = Json(value);
    if (name == "use_index") query.use_index = parse_use_index(value);
    if (name == "bookmark" && !value.is_null() && value.text() != R"("")")
      query.bookmark = Bookmark::parse(value);
    if (name == "partition") query.partition = parse_partition(value);
    if (name == "r") query.r = positive_option(value, 1);
    if (name == "conflicts") query.conflicts = boolean_option(value, false);
    if (name == "stale") query.stale = parse_stale(value);
    if (name == "update") query.update = boolean_option(value, true);
    if (name == "stable") query.stable = boolean_option(value, false);
    if (name == "execution_stats") query.execution_stats = boolean_option(value, false);
  }
  if (query.fields.exists()) query.projection = Projection(query.fields);
  return query;
}

}  // namespace coppice::mango
