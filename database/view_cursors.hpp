#pragma once

#include <memory>
#include <vector>

#include "database/database.hpp"
#include "views/view_query.hpp"

namespace coppice {

/// One view of an index, at one moment, and the part of it that a query asks for.
struct ViewSelection {
  ViewSelection(IndexReader reader, IndexDefinitionPtr index_definition, size_t view_number,
                const ViewQuery& query);

  IndexReader index;
  IndexDefinitionPtr definition;
  size_t view;
  /// What the positions of the partition's rows start with, or empty.
  std::string prefix;
  /// One for each of `keys`, or else one, in the order of the result.
  std::vector<KeyRange> ranges;

  uint64_t count_rows() const;
};

RowCursorPtr map_cursor(const Database& database, ViewSelection selection, const ViewQuery& query);
RowCursorPtr reduce_cursor(const Database& database, ViewSelection selection, const ViewQuery& query);

}  // namespace coppice
