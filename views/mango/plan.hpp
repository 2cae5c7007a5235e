#pragma once

#include <span>
#include <string>
#include <vector>

#include "views/mango/field_range.hpp"
#include "views/mango/find_query.hpp"
#include "views/mango/json_index.hpp"

namespace coppice::mango {

/// How to answer a query. It picks the index that CouchDB would, because the order of results depends on it.
/// It points into the query and the indexes.
class Plan {
 public:
  /// Throws Error "no_usable_index" or "invalid_bookmark".
  Plan(const FindQuery& query, std::span<const JsonIndex> indexes, bool database_is_partitioned);

  /// Null for the order by id.
  const JsonIndex* index() const { return index_; }
  /// Whether it is evident that nothing matches.
  bool is_empty() const;
  /// What to read of the index, or without one of the ids, after the bookmark if there is one.
  KeyRange positions() const;
  IdRange ids() const;
  /// False if a row's key is enough to tell that its document does not match.
  bool may_match(JsonView key) const;

  /// Advice for the user, one line each.
  std::vector<std::string> warnings() const;
  /// The answer to `_explain`.
  Json explain(std::string_view database_name) const;

 private:
  bool is_named(const JsonIndex& index) const;
  bool is_usable(const JsonIndex& index) const;
  bool gives_order(std::span<const FieldPath> columns) const;
  size_t bounded_columns(const JsonIndex& index) const;
  bool is_better(const JsonIndex& index, const JsonIndex& than) const;
  void choose(std::span<const JsonIndex> indexes);
  void write_options(JsonWriter& writer) const;
  void write_range(JsonWriter& writer) const;

  const FindQuery& query_;
  std::vector<const Condition*> tests_;
  const JsonIndex* index_ = nullptr;
  /// One for each column of the index, or one for `_id`.
  std::vector<FieldRange> ranges_;
  /// For each column, the tests of it.
  std::vector<std::vector<const Condition*>> column_tests_;
};

}  // namespace coppice::mango
