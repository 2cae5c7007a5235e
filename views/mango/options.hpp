#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "engine/store.hpp"
#include "support/json_writer.hpp"
#include "views/mango/field_path.hpp"

// The pieces that Mango's requests share. Each throws the Error that CouchDB gives for a bad one.
namespace coppice::mango {

/// Refuses members that are not `known`, and demands the first of those.
void check_keys(JsonView request, std::initializer_list<std::string_view> known);

bool boolean_option(JsonView value, bool otherwise);
uint64_t count_option(JsonView value, uint64_t otherwise);
uint64_t positive_option(JsonView value, uint64_t otherwise);

/// "_design/x", whether or not `name` has the prefix.
std::string design_id_of(std::string_view name);

/// The `sort` of a query, or the `fields` of an index.
struct Sort {
  std::vector<FieldPath> fields;
  Direction direction = Direction::ascending;

  /// From `["a", {"b": "asc"}]`.
  static Sort parse(JsonView json);
  /// As `{"a": "asc", "b": "asc"}`.
  Json as_object() const;
};

}  // namespace coppice::mango
