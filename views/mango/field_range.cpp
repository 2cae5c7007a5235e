#include "views/mango/field_range.hpp"

#include "views/collation.hpp"

namespace coppice::mango {
namespace {

// U+FFFF collates after every other character. Text may hold it too, so one is not enough for an upper bound.
constexpr std::string_view last_character = "\xEF\xBF\xBF";
constexpr size_t last_character_repeats = 64;

void collect_tests(const Condition& condition, std::vector<const Condition*>& tests) {
  if (condition.is_test()) tests.push_back(&condition);
  if (condition.op != Operator::all_of) return;
  for (const Condition& child : condition.children) collect_tests(child, tests);
}

/// `inwards` is 1 for a lower bound, and -1 for an upper one.
void tighten(FieldRange::Bound& bound, const Condition& test, int inwards) {
  const bool inclusive = test.op != Operator::less && test.op != Operator::greater;
  const int order =
      bound.value.exists() ? compare_field_values(test.field, test.argument, bound.value) * inwards : 1;
  if (order > 0 || (order == 0 && !inclusive)) bound = {test.argument, inclusive};
}

/// Some characters collate as a unit with the next one: "и" and a breve are "й", which is past every "и…".
/// This says yes only for scripts that have no such character, or whose one is known.
bool collates_alone(std::string_view character) {
  const auto lead = static_cast<uint8_t>(character.front());
  const bool is_latin = (lead >= 0x20 && lead < 0x7F) || (lead >= 0xC3 && lead <= 0xC8);
  const bool is_greek_or_cyrillic = lead >= 0xCE && lead <= 0xD1 && character != "и" && character != "И";
  const bool is_ideograph = lead >= 0xE4 && lead <= 0xE9;
  return is_latin || is_greek_or_cyrillic || is_ideograph;
}

/// The longest start of `prefix` whose continuations all collate next to it.
std::string collatable_start(std::string prefix) {
  while (!prefix.empty()) {
    size_t start = prefix.size() - 1;
    while (start > 0 && (static_cast<uint8_t>(prefix[start]) & 0xC0) == 0x80) --start;
    if (collates_alone(std::string_view(prefix).substr(start))) break;
    prefix.resize(start);
  }
  return prefix;
}

/// Appends one column's part of a bound. Returns whether the next column can narrow it further.
bool extend_begin(std::string& key, const FieldRange& range) {
  if (range.prefix.exists()) {
    append_sort_key(key, to_json(collatable_start(range.prefix.string())));
    return false;
  }
  if (!range.low.value.exists()) return false;
  append_sort_key(key, range.low.value);
  if (!range.low.inclusive) key += after_every_key;
  return range.low.inclusive;
}

bool extend_end(std::string& key, const FieldRange& range) {
  if (range.prefix.exists()) {
    std::string last = collatable_start(range.prefix.string());
    for (size_t i = 0; i < last_character_repeats; ++i) last += last_character;
    append_sort_key(key, to_json(last));
    return true;
  }
  if (!range.high.value.exists()) {
    key += after_every_key;
    return false;
  }
  append_sort_key(key, range.high.value);
  return range.high.inclusive;
}

}  // namespace

std::vector<const Condition*> necessary_tests(const Condition& root) {
  std::vector<const Condition*> tests;
  collect_tests(root, tests);
  return tests;
}

FieldRange FieldRange::of(const FieldPath& field, std::span<const Condition* const> tests) {
  FieldRange range;
  JsonView prefix;
  for (const Condition* test : tests) {
    if (test->field != field || test->negated) continue;
    const Operator op = test->op;
    if (op == Operator::equal || op == Operator::greater || op == Operator::greater_or_equal)
      tighten(range.low, *test, 1);
    if (op == Operator::equal || op == Operator::less || op == Operator::less_or_equal)
      tighten(range.high, *test, -1);
    if (op == Operator::begins_with) prefix = test->argument;
  }
  if (range.low.value.exists() && range.high.value.exists()) {
    const int order = compare_field_values(field, range.low.value, range.high.value);
    range.is_constant = order == 0 && range.low.inclusive && range.high.inclusive;
    range.is_empty = order >= 0 && !range.is_constant;
  } else if (prefix.exists()) {
    range = {.prefix = prefix};
  }
  return range;
}

KeyRange positions_in(std::span<const FieldPath> columns, std::span<const FieldRange> ranges,
                      const std::string& prefix) {
  KeyRange positions{concat(prefix, array_sort_prefix()), concat(prefix, array_sort_prefix())};
  bool begin_is_open = true;
  bool end_is_open = true;
  for (size_t i = 0; i < columns.size(); ++i) {
    // `_id` is tested by its bytes but indexed by collation, so only equality carries over.
    if (columns[i].is_id() && !ranges[i].is_constant) break;
    begin_is_open = begin_is_open && extend_begin(positions.begin, ranges[i]);
    end_is_open = end_is_open && extend_end(positions.end, ranges[i]);
  }
  if (end_is_open) positions.end += after_every_key;
  return positions;
}

IdRange ids_in(const FieldRange& range) {
  if (range.prefix.exists()) return {range.prefix.string(), range.prefix.string() + '\xFF'};
  // Whatever is not a string comes before every id, and reads as the empty string.
  IdRange ids;
  if (range.low.value.exists()) {
    ids.begin = range.low.inclusive ? range.low.value.string() : key_after(range.low.value.string());
  }
  if (range.high.value.exists()) {
    ids.end = range.high.inclusive ? key_after(range.high.value.string()) : range.high.value.string();
  }
  return ids;
}

}  // namespace coppice::mango
