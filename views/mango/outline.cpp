#include "views/mango/outline.hpp"

#include <algorithm>

#include "views/collation.hpp"
#include "views/mango/field_range.hpp"

namespace coppice::mango {
namespace {

// Leaving out the rest of a larger selector only makes its outline wider.
constexpr size_t max_tests = 16;
constexpr size_t max_alternatives = 64;

/// The fields that the tests fix, and then one that they bound.
Outline outline_of(std::vector<const Condition*> tests) {
  std::erase_if(tests, [](const Condition* test) { return !test->field.is_in_body(); });
  tests.resize(std::min(tests.size(), max_tests));
  // Selectors that differ only in their values get the same columns, in whatever order they were written.
  std::sort(tests.begin(), tests.end(), [](const Condition* left, const Condition* right) {
    return left->field.text() < right->field.text();
  });
  Outline outline;
  std::vector<FieldRange> ranges;
  const FieldPath* bounded = nullptr;
  for (size_t index = 0; index < tests.size(); ++index) {
    const FieldPath& field = tests[index]->field;
    if (index > 0 && field == tests[index - 1]->field) continue;
    const FieldRange range = FieldRange::of(field, tests);
    if (range.is_constant) {
      outline.columns.push_back(field);
      ranges.push_back(range);
    } else if (range.is_bounded() && !bounded) {
      bounded = &field;
    }
  }
  if (bounded) {
    outline.columns.push_back(*bounded);
    ranges.push_back(FieldRange::of(*bounded, tests));
  }
  outline.positions = positions_in(outline.columns, ranges, "");
  return outline;
}

/// An `$or` that every matching document must pass, or null.
const Condition* necessary_choice(const Condition& condition) {
  if (condition.op == Operator::any_of) {
    return !condition.children.empty() && condition.children.size() <= max_alternatives ? &condition
                                                                                        : nullptr;
  }
  if (condition.op != Operator::all_of) return nullptr;
  for (const Condition& child : condition.children) {
    if (const Condition* choice = necessary_choice(child)) return choice;
  }
  return nullptr;
}

}  // namespace

std::vector<Outline> outlines_of(const Condition& root) {
  const std::vector<const Condition*> shared = necessary_tests(root);
  const Condition* choice = necessary_choice(root);
  if (!choice) return {outline_of(shared)};
  std::vector<Outline> outlines;
  for (const Condition& alternative : choice->children) {
    std::vector<const Condition*> tests = necessary_tests(alternative);
    tests.insert(tests.end(), shared.begin(), shared.end());
    outlines.push_back(outline_of(std::move(tests)));
  }
  return outlines;
}

std::optional<std::string> position_in_outline(std::span<const FieldPath> columns, JsonView body) {
  std::string position(array_sort_prefix());
  for (const FieldPath& column : columns) {
    const JsonView value = column.find(body).value;
    if (!value.exists()) return std::nullopt;
    append_sort_key(position, value);
  }
  return position += '\0';
}

}  // namespace coppice::mango
