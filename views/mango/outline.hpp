#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/store.hpp"
#include "views/mango/condition.hpp"

namespace coppice::mango {

/// Where some of a selector's matches would lie in an index on `columns`, which are fields of the body. With
/// no columns, that is every document.
struct Outline {
  std::vector<FieldPath> columns;
  KeyRange positions;
};

/// Every document that matches lies in at least one of these.
std::vector<Outline> outlines_of(const Condition& root);

/// Nothing if the body lacks one of the columns.
std::optional<std::string> position_in_outline(std::span<const FieldPath> columns, JsonView body);

}  // namespace coppice::mango
