#pragma once

#include <memory>
#include <vector>

#include "database/access/visible_index.hpp"
#include "database/database.hpp"
#include "views/view_query.hpp"

namespace coppice {

/// The part of one view of an index that a query asks for.
struct ViewRanges {
  ViewRanges(IndexDefinitionPtr index_definition, size_t view_number, const ViewQuery& query);

  IndexDefinitionPtr definition;
  size_t view;
  /// What the positions of the partition's rows start with, or empty.
  std::string prefix;
  /// One for each of `keys`, or else one, in the order of the result.
  std::vector<KeyRange> ranges;
};

/// That part at one moment.
struct ViewSelection : ViewRanges {
  ViewSelection(VisibleIndex reader, IndexDefinitionPtr index_definition, size_t view_number,
                const ViewQuery& query)
      : ViewRanges(std::move(index_definition), view_number, query), index(std::move(reader)) {}

  VisibleIndex index;

  uint64_t count_rows() const;
};

RowCursorPtr map_cursor(const Database& database, ViewSelection selection, const ViewQuery& query);
RowCursorPtr reduce_cursor(const Database& database, ViewSelection selection, const ViewQuery& query);

}  // namespace coppice
