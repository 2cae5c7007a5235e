#pragma once

#include <optional>
#include <vector>

#include "support/json_writer.hpp"
#include "views/mango/field_path.hpp"
#include "views/mango/regex.hpp"

// A selector in CouchDB's normal form. Field names are joined and pushed down to the tests, and so are
// negations:
//
//     {"$not": {"a": {"b": 1, "c": {"$gt": 2}}}}   is   {"$or": [{"a.b": {"$ne": 1}}, {"a.c": {"$lte": 2}}]}
//
// Every test but `$exists: false` fails on a missing field, negated or not. Inside `$elemMatch` and its kin a
// negation stays where it is, and is plain logic.
namespace coppice::mango {

enum class Operator : uint8_t {
  all_of,
  any_of,
  negation,
  // The rest are tests of one field.
  less,
  less_or_equal,
  equal,
  not_equal,
  greater_or_equal,
  greater,
  in,
  not_in,
  exists,
  type,
  size,
  mod,
  regex,
  begins_with,
  all,
  element_match,
  all_match,
  key_match,
};

struct Condition {
  Operator op = Operator::all_of;
  /// For the tests that have no opposite operator.
  bool negated = false;
  FieldPath field;
  /// Points into the selector's text.
  JsonView argument;
  /// The argument's elements, sorted for searching where their order does not matter.
  std::vector<JsonView> values;
  std::optional<Regex> regex;
  std::vector<Condition> children;

  bool is_test() const { return op > Operator::negation; }
  /// Whether this is `$exists: false`, the one test that a missing field passes.
  bool wants_absence() const { return op == Operator::exists && argument.is_false(); }
  /// Whether this is `{}`, as opposed to an `$and` of nothing.
  bool is_empty_selector() const { return !is_test() && argument.exists(); }
  /// Throws as Selector::matches does.
  bool matches(JsonView root) const;
  /// For a test: whether it holds when its field has this value.
  bool accepts(JsonView value) const;
  void write_json(JsonWriter& writer) const;
};

/// `selector` must outlive the result. Throws as Selector's constructor does.
Condition compile_condition(JsonView selector);

/// The order in which `field` is tested: views' collation, but for `_id` that of the bytes, as in
/// `_all_docs`.
int compare_field_values(const FieldPath& field, JsonView left, JsonView right);

}  // namespace coppice::mango
