#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/document_reader.hpp"
#include "views/mango/condition.hpp"

namespace coppice::mango {

/// The tests that every matching document must pass: those that are under no `$or`.
std::vector<const Condition*> necessary_tests(const Condition& root);

/// The values of one field that those tests leave possible. It may hold more than they accept, but never
/// less.
struct FieldRange {
  struct Bound {
    /// Missing if there is no bound.
    JsonView value;
    bool inclusive = true;
  };

  Bound low;
  Bound high;
  /// From `$beginsWith`, in place of the bounds.
  JsonView prefix;
  bool is_empty = false;
  bool is_constant = false;

  static FieldRange of(const FieldPath& field, std::span<const Condition* const> tests);
  bool is_bounded() const { return low.value.exists() || high.value.exists() || prefix.exists(); }
};

/// The positions in an index on `columns` that the ranges, one for each column, leave possible.
/// Every position starts with `prefix`.
KeyRange positions_in(std::span<const FieldPath> columns, std::span<const FieldRange> ranges,
                      const std::string& prefix);

/// The ids that a range of `_id` leaves possible.
IdRange ids_in(const FieldRange& range);

}  // namespace coppice::mango
