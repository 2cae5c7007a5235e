#include <algorithm>

#include "views/collation.hpp"
#include "views/mango/condition.hpp"

namespace coppice::mango {
namespace {

std::string_view type_name(JsonView value) {
  switch (value.type()) {
    case JsonType::boolean:
      return R"("boolean")";
    case JsonType::number:
      return R"("number")";
    case JsonType::string:
      return R"("string")";
    case JsonType::array:
      return R"("array")";
    case JsonType::object:
      return R"("object")";
    default:
      return R"("null")";
  }
}

bool is_listed(const Condition& test, JsonView value) {
  return std::binary_search(test.values.begin(), test.values.end(), value, [&](JsonView a, JsonView b) {
    return compare_field_values(test.field, a, b) < 0;
  });
}

bool is_in(const Condition& test, JsonView value) {
  if (!value.is_array()) return is_listed(test, value);
  for (const JsonView element : value.elements()) {
    if (is_listed(test, element)) return true;
  }
  return false;
}

// CouchDB compares exactly here, and not by collation.
bool has_all(const Condition& test, JsonView array) {
  const std::vector<JsonView>& wanted = test.values;
  if (!array.is_array() || wanted.empty()) return false;
  if (wanted.size() == 1 && wanted.front().text() == array.text()) return true;
  // A string keeps the usual few flags off the heap.
  std::string seen(wanted.size(), 0);
  for (const JsonView element : array.elements()) {
    const auto found = std::lower_bound(wanted.begin(), wanted.end(), element,
                                        [](JsonView a, JsonView b) { return a.text() < b.text(); });
    if (found != wanted.end() && found->text() == element.text()) seen[found - wanted.begin()] = 1;
  }
  return seen.find('\0') == std::string::npos;
}

bool has_remainder(const Condition& test, JsonView value) {
  const std::optional<int64_t> number = value.integer();
  if (!number) return false;
  const int64_t divisor = *test.values[0].integer();
  // The lowest integer divided by -1 overflows.
  return (divisor == -1 ? 0 : *number % divisor) == test.values[1].integer();
}

// Normal form gives each character one spelling, so the texts can be compared as they are.
bool begins_with(JsonView value, JsonView prefix) {
  return value.text().starts_with(prefix.text().substr(0, prefix.text().size() - 1));
}

bool any_element_is(bool verdict, const Condition& condition, JsonView array) {
  for (const JsonView element : array.elements()) {
    if (condition.matches(element) == verdict) return true;
  }
  return false;
}

bool any_key_matches(const Condition& condition, JsonView object) {
  for (const JsonMember& member : object.members()) {
    if (condition.matches(member.key)) return true;
  }
  return false;
}

bool passes(const Condition& test, JsonView value) {
  const auto order = [&] { return compare_field_values(test.field, value, test.argument); };
  std::string scratch;
  switch (test.op) {
    case Operator::less:
      return order() < 0;
    case Operator::less_or_equal:
      return order() <= 0;
    case Operator::equal:
      return order() == 0;
    case Operator::not_equal:
      return order() != 0;
    case Operator::greater_or_equal:
      return order() >= 0;
    case Operator::greater:
      return order() > 0;
    case Operator::in:
      return is_in(test, value);
    case Operator::not_in:
      return !is_in(test, value);
    case Operator::exists:
      return test.argument.is_true();
    case Operator::type:
      return type_name(value) == test.argument.text();
    case Operator::size:
      return value.is_array() && static_cast<int64_t>(value.size()) == test.argument.integer();
    case Operator::mod:
      return has_remainder(test, value);
    case Operator::regex:
      return value.is_string() && test.regex->is_found_in(value.string(scratch));
    case Operator::begins_with:
      return begins_with(value, test.argument);
    case Operator::all:
      return has_all(test, value);
    case Operator::element_match:
      return any_element_is(true, test.children.front(), value);
    case Operator::all_match:
      return !value.elements().empty() && !any_element_is(false, test.children.front(), value);
    case Operator::key_match:
      return any_key_matches(test.children.front(), value);
    default:
      return false;
  }
}

}  // namespace

int compare_field_values(const FieldPath& field, JsonView left, JsonView right) {
  if (left.text() == right.text()) return 0;
  if (field.is_id() && (left.is_string() || right.is_string())) {
    if (left.is_string() != right.is_string()) return left.is_string() ? 1 : -1;
    std::string left_scratch;
    std::string right_scratch;
    return left.string(left_scratch).compare(right.string(right_scratch));
  }
  const std::weak_ordering order = collate(left, right);
  return order < 0 ? -1 : static_cast<int>(order > 0);
}

bool Condition::matches(JsonView root) const {
  const auto holds = [root](const Condition& child) { return child.matches(root); };
  switch (op) {
    case Operator::all_of:
      return std::all_of(children.begin(), children.end(), holds);
    // CouchDB ignores an empty `$or`.
    case Operator::any_of:
      return children.empty() || std::any_of(children.begin(), children.end(), holds);
    case Operator::negation:
      return !holds(children.front());
    default:
      break;
  }
  const FieldPath::Found found = field.find(root);
  if (!found.value.exists()) return found.absent && wants_absence();
  return accepts(found.value);
}

bool Condition::accepts(JsonView value) const { return passes(*this, value) != negated; }

}  // namespace coppice::mango
