#pragma once

#include <string_view>
#include <vector>

#include "database/database.hpp"
#include "views/view_query.hpp"

// Map/reduce views. `design_id` is a whole id, such as "_design/ledger".
namespace coppice {

struct ViewRanges;

/// Brings the index up to date first, unless the query says otherwise, which may take long.
/// Throws Error "not_found" or "query_parse_error".
RowCursorPtr query_view(const Database& database, std::string_view design_id, std::string_view view,
                        const ViewQuery& query);
/// The same if the whole result is short and takes no script and no waiting, and otherwise null.
RowCursorPtr query_view_if_quick(const Database& database, std::string_view design_id, std::string_view view,
                                 const ViewQuery& query);
/// Throws what query_view would throw for bad options, without running the query.
void check_view_query(const Database& database, std::string_view design_id, std::string_view view,
                      const ViewQuery& query);
/// The same, and gives the index if query_view would have to update it first. See IndexSet::update_async.
IndexDefinitionPtr awaited_index(const Database& database, std::string_view design_id, std::string_view view,
                                 const ViewQuery& query);
/// The same, and gives what the query would read.
ViewRanges view_ranges(const Database& database, std::string_view design_id, std::string_view view,
                       const ViewQuery& query);

/// The `view_index` object of `_info`.
Json view_index_info(const Database& database, std::string_view design_id);
/// For admins. See IndexSet::compact and IndexSet::clean_up.
void compact_views(const Database& database, std::string_view design_id);
void clean_up_views(const Database& database);

/// Every index that the design documents define, Mango's included.
std::vector<IndexDefinitionPtr> index_definitions(const Database& database);

}  // namespace coppice
