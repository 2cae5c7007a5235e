#include "views/mango/options.hpp"

#include <algorithm>

#include "engine/document.hpp"
#include "support/error.hpp"

namespace coppice::mango {
namespace {

// Planning compares each with the selector and with every index.
constexpr size_t max_sort_fields = 256;

std::pair<FieldPath, Direction> parse_sort_field(JsonView field) {
  JsonMember member{field, JsonView::trusted(R"("asc")")};
  if (field.is_object() && field.size() == 1) member = *field.members().begin();
  const std::string name = member.key.string();
  const std::string direction = member.value.string();
  if (name.empty() || (direction != "asc" && direction != "desc")) {
    throw Error("invalid_sort_field", concat("Invalid sort field: ", field.text()));
  }
  return {FieldPath(name), direction == "asc" ? Direction::ascending : Direction::descending};
}

}  // namespace

void check_keys(JsonView request, std::initializer_list<std::string_view> known) {
  if (!request[*known.begin()].exists()) {
    throw Error("missing_required_key", concat("Missing required key: ", *known.begin()));
  }
  for (const JsonMember& member : request.members()) {
    if (std::find(known.begin(), known.end(), member.raw_name()) == known.end()) {
      throw Error("invalid_key", concat("Invalid key ", member.key.string(), " for this request."));
    }
  }
}

bool boolean_option(JsonView value, bool otherwise) {
  if (!value.exists()) return otherwise;
  if (!value.is_boolean()) throw Error("invalid_boolean", concat("Invalid boolean value: ", value.text()));
  return value.is_true();
}

uint64_t count_option(JsonView value, uint64_t otherwise) {
  if (!value.exists()) return otherwise;
  if (const int64_t count = value.integer().value_or(-1); count >= 0) return count;
  throw Error("invalid_non_neg_integer",
              concat(value.text(), " is not an integer greater than or equal to zero"));
}

uint64_t positive_option(JsonView value, uint64_t otherwise) {
  if (!value.exists()) return otherwise;
  if (const int64_t count = value.integer().value_or(0); count > 0) return count;
  throw Error("invalid_pos_integer", concat(value.text(), " is not an integer greater than zero"));
}

std::string design_id_of(std::string_view name) {
  return is_design_id(name) ? std::string(name) : concat(design_prefix, name);
}

Sort Sort::parse(JsonView json) {
  if (!json.is_array()) {
    throw Error("invalid_sort_json", concat("Sort must be an array of sort specs, not: ", json.text()));
  }
  if (json.size() > max_sort_fields) {
    throw Error("invalid_sort_json", concat("There are more than ", max_sort_fields, " sort fields."));
  }
  Sort sort;
  for (const JsonView element : json.elements()) {
    auto [field, direction] = parse_sort_field(element);
    if (!sort.fields.empty() && direction != sort.direction) {
      throw Error("unsupported_mixed_sort",
                  "Sorts currently only support a single direction for all fields.");
    }
    sort.direction = direction;
    if (std::find(sort.fields.begin(), sort.fields.end(), field) == sort.fields.end()) {
      sort.fields.push_back(std::move(field));
    }
  }
  return sort;
}

Json Sort::as_object() const {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (const FieldPath& field : fields)
    writer.field(field.text(), direction == Direction::ascending ? "asc" : "desc");
  writer.end_object();
  return Json::trusted(std::move(text));
}

}  // namespace coppice::mango
