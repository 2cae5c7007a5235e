#include <algorithm>
#include <array>

#include "support/error.hpp"
#include "views/mango/condition.hpp"

namespace coppice::mango {
namespace {

// Each test repeats the names above it, so a small selector could grow large in normal form.
constexpr size_t max_tests = 100'000;
constexpr size_t max_field_name_bytes = size_t{2} << 20;
// A compiled pattern takes up to 64 kB.
constexpr size_t max_regexes = 1000;

bool is_anything(JsonView /*value*/) { return true; }
bool is_array(JsonView value) { return value.is_array(); }
bool is_object(JsonView value) { return value.is_object(); }
bool is_string(JsonView value) { return value.is_string(); }
bool is_boolean(JsonView value) { return value.is_boolean(); }
bool is_count(JsonView value) { return value.integer().value_or(-1) >= 0; }

bool is_divisor_and_remainder(JsonView value) {
  if (!value.is_array() || value.size() != 2) return false;
  auto element = value.elements().begin();
  return element->integer().value_or(0) != 0 && (++element)->integer();
}

struct Test {
  std::string_view name;
  Operator op;
  bool (*accepts)(JsonView);
  std::optional<Operator> opposite;
};

constexpr std::array<Test, 18> tests{{
    {"$eq", Operator::equal, is_anything, Operator::not_equal},
    {"$ne", Operator::not_equal, is_anything, Operator::equal},
    {"$lt", Operator::less, is_anything, Operator::greater_or_equal},
    {"$lte", Operator::less_or_equal, is_anything, Operator::greater},
    {"$gt", Operator::greater, is_anything, Operator::less_or_equal},
    {"$gte", Operator::greater_or_equal, is_anything, Operator::less},
    {"$in", Operator::in, is_array, Operator::not_in},
    {"$nin", Operator::not_in, is_array, Operator::in},
    {"$exists", Operator::exists, is_boolean},
    {"$type", Operator::type, is_string},
    {"$size", Operator::size, is_count},
    {"$mod", Operator::mod, is_divisor_and_remainder},
    {"$regex", Operator::regex, is_string},
    {"$beginsWith", Operator::begins_with, is_string},
    {"$all", Operator::all, is_array},
    {"$elemMatch", Operator::element_match, is_object},
    {"$allMatch", Operator::all_match, is_object},
    {"$keyMapMatch", Operator::key_match, is_object},
}};

constexpr std::array<std::string_view, 6> unsupported_operators{"$text",          "$where", "$geoWithin",
                                                                "$geoIntersects", "$near",  "$nearSphere"};

const Test& test_named(std::string_view name) {
  for (const Test& test : tests) {
    if (test.name == name) return test;
  }
  if (std::count(unsupported_operators.begin(), unsupported_operators.end(), name) != 0) {
    throw Error("not_supported", concat("Unsupported operator: ", name));
  }
  throw Error("invalid_operator", concat("Invalid operator: ", name));
}

std::string_view name_of(Operator op) {
  return std::find_if(tests.begin(), tests.end(), [op](const Test& test) { return test.op == op; })->name;
}

Error bad_argument(std::string_view name, JsonView argument) {
  return {"bad_arg", concat("Bad argument for operator ", name, ": ", argument.text())};
}

void list_values(Condition& test) {
  std::vector<JsonView>& values = test.values;
  for (const JsonView element : test.argument.elements()) values.push_back(element);
  if (test.op == Operator::all) {
    std::sort(values.begin(), values.end(), [](JsonView a, JsonView b) { return a.text() < b.text(); });
    values.erase(std::unique(values.begin(), values.end(),
                             [](JsonView a, JsonView b) { return a.text() == b.text(); }),
                 values.end());
  } else if (test.op != Operator::mod) {
    std::sort(values.begin(), values.end(),
              [&](JsonView a, JsonView b) { return compare_field_values(test.field, a, b) < 0; });
  }
}

/// What the levels above a piece of a selector have said.
struct Scope {
  std::string_view field;
  bool negated = false;
  bool in_element = false;
};

class Compiler {
 public:
  Condition compile(JsonView json, Scope scope) {
    const size_t count = json.is_object() ? json.size() : 0;
    if (count == 0) return compile_test(tests.front(), json, scope);
    if (count == 1) return compile_member(*json.members().begin(), scope);
    Condition group = start_group(Operator::all_of, scope);
    group.children.reserve(count);
    for (const JsonMember& member : json.members()) group.children.push_back(compile_member(member, scope));
    return group;
  }

 private:
  static Condition start_group(Operator op, Scope scope) {
    return {.op = (op == Operator::all_of) != scope.negated ? Operator::all_of : Operator::any_of};
  }

  Condition compile_member(const JsonMember& member, Scope scope) {
    std::string scratch;
    const std::string_view name = member.key.string(scratch);
    if (!name.starts_with('$')) {
      const std::string field = scope.field.empty() ? std::string(name) : concat(scope.field, '.', name);
      count_name(field);
      scope.field = field;
      return compile(member.value, scope);
    }
    if (name == "$and") return compile_group(Operator::all_of, name, member.value, scope);
    if (name == "$or") return compile_group(Operator::any_of, name, member.value, scope);
    if (name == "$nor") {
      return negate(scope,
                    [&](Scope inner) { return compile_group(Operator::any_of, name, member.value, inner); });
    }
    if (name == "$not") {
      if (!member.value.is_object()) throw bad_argument(name, member.value);
      return negate(scope, [&](Scope inner) { return compile(member.value, inner); });
    }
    return compile_test(test_named(name), member.value, scope);
  }

  template <class CompileInner>
  static Condition negate(Scope scope, const CompileInner& compile_inner) {
    if (!scope.in_element) return compile_inner({.field = scope.field, .negated = !scope.negated});
    Condition negation{.op = Operator::negation};
    negation.children.push_back(compile_inner(scope));
    return negation;
  }

  Condition compile_group(Operator op, std::string_view name, JsonView operands, Scope scope) {
    if (!operands.is_array()) throw bad_argument(name, operands);
    count_test();
    Condition group = start_group(op, scope);
    for (const JsonView operand : operands.elements()) group.children.push_back(compile(operand, scope));
    return group;
  }

  Condition compile_test(const Test& test, JsonView argument, Scope scope) {
    if (!test.accepts(argument)) throw bad_argument(test.name, argument);
    count_test();
    count_name(scope.field);
    Condition condition{.op = test.op, .argument = argument};
    if (!scope.field.empty()) condition.field = FieldPath(scope.field);
    if (scope.negated && test.opposite) {
      condition.op = *test.opposite;
    } else if (scope.negated && test.op == Operator::exists) {
      condition.argument = JsonView::trusted(argument.is_true() ? "false" : "true");
    } else {
      condition.negated = scope.negated;
    }

    if (test.op == Operator::regex) {
      if (++regexes_ > max_regexes) throw too_large(max_regexes, " regular expressions");
      condition.regex.emplace(argument.string());
    } else if (test.accepts == is_object) {
      condition.children.push_back(compile(argument, {.in_element = true}));
    } else if (test.accepts != is_anything && argument.is_array()) {
      list_values(condition);
    }
    return condition;
  }

  static Error too_large(size_t limit, std::string_view things) {
    return {"invalid_selector", concat("The selector has more than ", limit, things, '.')};
  }
  void count_test() {
    if (++tests_ > max_tests) throw too_large(max_tests, " conditions");
  }
  void count_name(std::string_view field) {
    name_bytes_ += field.size();
    if (name_bytes_ > max_field_name_bytes) throw too_large(max_field_name_bytes, " bytes of field names");
  }

  size_t tests_ = 0;
  size_t name_bytes_ = 0;
  size_t regexes_ = 0;
};

}  // namespace

Condition compile_condition(JsonView selector) {
  if (!selector.is_object()) {
    throw Error("invalid_selector_json", concat("Selector must be a JSON object, not: ", selector.text()));
  }
  if (selector.members().empty()) return {.argument = selector};
  Condition root = Compiler().compile(selector, {});
  if (root.is_test() && root.field.empty()) {
    throw Error("invalid_selector", "One or more conditions is missing a field name.");
  }
  return root;
}

void Condition::write_json(JsonWriter& writer) const {
  writer.begin_object();
  if (op == Operator::negation) {
    writer.field("$not", children.front());
  } else if (is_test()) {
    writer.key(field.text()).begin_object();
    if (negated) writer.key("$not").begin_object();
    writer.key(name_of(op));
    children.empty() ? writer.value(argument) : writer.value(children.front());
    if (negated) writer.end_object();
    writer.end_object();
  } else if (!is_empty_selector()) {
    writer.field(op == Operator::all_of ? "$and" : "$or", children);
  }
  writer.end_object();
}

}  // namespace coppice::mango
