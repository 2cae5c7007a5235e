#pragma once

#include "database/database.hpp"
#include "views/view_query.hpp"

namespace coppice {

/// `_all_docs`, `_design_docs` and `_local_docs`.
enum class Listing { all, design, local };

/// Documents in the byte order of their ids, or those that `query.keys` names.
/// Throws Error "query_parse_error", or what Database::require_listing throws.
RowCursorPtr list_documents(const Database& database, Listing listing, const ViewQuery& query);
/// Throws what list_documents would throw for bad options, without running the query.
void check_listing_query(const Database& database, const ViewQuery& query);

}  // namespace coppice
