#include "views/mango/plan.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "views/index/index_reader.hpp"

namespace coppice::mango {
namespace {

const FieldPath& id_field() {
  static const FieldPath field("_id");
  return field;
}

/// Whether a document that lacks `field` cannot match.
bool demands(const Condition& condition, const FieldPath& field) {
  if (condition.is_test()) return condition.field == field && !condition.wants_absence();
  const std::vector<Condition>& children = condition.children;
  const auto demands_it = [&](const Condition& child) { return demands(child, field); };
  if (condition.op == Operator::all_of) return std::any_of(children.begin(), children.end(), demands_it);
  return !children.empty() && std::all_of(children.begin(), children.end(), demands_it);
}

/// CouchDB takes an `$or` of nothing to demand every field. We agree only where no document can match, so
/// that the index does not change the answer.
bool suits_every_index(const Condition& root) {
  const auto is_empty_or = [](const Condition& part) {
    return part.op == Operator::any_of && part.children.empty();
  };
  const auto is_empty_in = [](const Condition& part) {
    return part.op == Operator::in && !part.negated && part.values.empty();
  };
  const std::vector<Condition>& parts = root.children;
  if (root.op != Operator::all_of) return is_empty_or(root) && !root.is_empty_selector();
  return std::any_of(parts.begin(), parts.end(), is_empty_or) &&
         std::any_of(parts.begin(), parts.end(), is_empty_in);
}

Error no_usable_index(const FindQuery& query, bool database_is_partitioned) {
  const std::string_view kind = query.partition ? "partitioned " : "global ";
  return {"no_usable_index", concat("No ", database_is_partitioned ? kind : "",
                                    "index exists for this sort, try indexing by the sort fields.")};
}

}  // namespace

Plan::Plan(const FindQuery& query, std::span<const JsonIndex> indexes, bool database_is_partitioned)
    : query_(query), tests_(necessary_tests(query.selector.root())) {
  choose(indexes);
  const std::span<const FieldPath> columns =
      index_ != nullptr ? std::span(index_->columns) : std::span(&id_field(), 1);
  for (const FieldPath& column : columns) {
    std::vector<const Condition*>& tests = column_tests_.emplace_back();
    std::copy_if(tests_.begin(), tests_.end(), std::back_inserter(tests),
                 [&](const Condition* test) { return test->field == column; });
    ranges_.push_back(FieldRange::of(column, tests));
  }
  if (index_ == nullptr && !query.sort.fields.empty() &&
      !(ranges_.front().is_bounded() && gives_order(columns))) {
    throw no_usable_index(query, database_is_partitioned);
  }
  if (query.bookmark &&
      query.bookmark->index != (index_ != nullptr ? Bookmark::index_tag(index_->signature) : "")) {
    throw Error("invalid_bookmark",
                "The bookmark belongs to another query, or to an index that has been deleted.");
  }
}

void Plan::choose(std::span<const JsonIndex> indexes) {
  for (const JsonIndex& index : indexes) {
    // Paging stays in the order in which it began, even if a better index has been made since.
    if (query_.bookmark && query_.bookmark->index != Bookmark::index_tag(index.signature)) continue;
    if (is_usable(index) && (index_ == nullptr || is_better(index, *index_))) index_ = &index;
  }
}

bool Plan::is_named(const JsonIndex& index) const {
  const std::vector<std::string>& names = query_.use_index;
  return !names.empty() && std::string_view(index.design_id).substr(design_prefix.size()) == names[0] &&
         (names.size() == 1 || index.name == names[1]);
}

bool Plan::is_usable(const JsonIndex& index) const {
  // A partial index changes the answer, so it has to be asked for.
  if (index.partitioned != query_.partition.has_value() || (index.filter && !is_named(index))) return false;
  const std::vector<FieldPath>& sorted = query_.sort.fields;
  for (const FieldPath& column : index.columns) {
    // Sorting by a field leaves out the documents that lack it, whichever index is used.
    const bool is_present = column.is_id() || column.text() == "_rev" ||
                            std::find(sorted.begin(), sorted.end(), column) != sorted.end() ||
                            demands(query_.selector.root(), column);
    if (!is_present && !suits_every_index(query_.selector.root())) return false;
  }
  return gives_order(index.columns);
}

bool Plan::gives_order(std::span<const FieldPath> columns) const {
  const std::vector<FieldPath>& sorted = query_.sort.fields;
  if (sorted.empty()) return true;
  while (!columns.empty() && columns.front() != sorted.front() &&
         FieldRange::of(columns.front(), tests_).is_constant) {
    columns = columns.subspan(1);
  }
  return sorted.size() <= columns.size() && std::equal(sorted.begin(), sorted.end(), columns.begin());
}

size_t Plan::bounded_columns(const JsonIndex& index) const {
  size_t count = 0;
  while (count < index.columns.size() && FieldRange::of(index.columns[count], tests_).is_bounded()) ++count;
  return count;
}

bool Plan::is_better(const JsonIndex& index, const JsonIndex& than) const {
  if (is_named(index) != is_named(than)) return is_named(index);
  const size_t bounded = bounded_columns(index);
  if (const size_t other = bounded_columns(than); bounded != other) return bounded > other;
  if (index.columns.size() != than.columns.size()) return index.columns.size() < than.columns.size();
  return std::tie(index.design_id, index.name) < std::tie(than.design_id, than.name);
}

bool Plan::is_empty() const {
  // In CouchDB an `$and` or `$or` of nothing holds for any document, but as the whole selector it finds none.
  const Condition& root = query_.selector.root();
  if (!root.is_test() && root.children.empty() && !root.is_empty_selector()) return true;
  return std::any_of(ranges_.begin(), ranges_.end(), [](const FieldRange& range) { return range.is_empty; });
}

KeyRange Plan::positions() const {
  KeyRange range =
      positions_in(index_->columns, ranges_, query_.partition ? partition_prefix(*query_.partition) : "");
  if (!query_.bookmark) return range;
  KeyRange rest = range;
  resume_after(rest, query_.sort.direction, query_.bookmark->position);
  return {std::max(range.begin, rest.begin), std::min(range.end, rest.end)};
}

IdRange Plan::ids() const {
  IdRange range = ids_in(ranges_.front());
  range.direction = query_.sort.direction;
  if (!query_.bookmark) return range;
  IdRange rest = range;
  rest.resume_after(query_.bookmark->position);
  return {std::max(range.begin, rest.begin), std::min(range.end, rest.end), range.direction};
}

bool Plan::may_match(JsonView key) const {
  const RegexAllowance allowance;
  auto tests = column_tests_.begin();
  for (const JsonView value : key.elements()) {
    for (const Condition* test : *tests) {
      if (!test->accepts(value)) return false;
    }
    ++tests;
  }
  return true;
}

std::vector<std::string> Plan::warnings() const {
  std::vector<std::string> lines;
  const std::vector<std::string>& names = query_.use_index;
  if (!names.empty() && (index_ == nullptr || !is_named(*index_))) {
    lines.push_back(names.size() == 1
                        ? concat(design_prefix, names[0],
                                 " was not used because it does not contain a valid index for this query.")
                        : concat(design_prefix, names[0], ", ", names[1],
                                 " was not used because it is not a valid index for this query."));
  }
  if (index_ == nullptr) {
    lines.emplace_back("No matching index found, create an index to optimize query time.");
  }
  return lines;
}

}  // namespace coppice::mango
