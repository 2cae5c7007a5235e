#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "database/database.hpp"
#include "views/index/index_definition.hpp"
#include "views/mango/json_index.hpp"

// A database's Mango indexes, which live in its design documents.
namespace coppice {

/// An index that is neither partitioned nor partial has this second view, for feeds. Its keys are the
/// sequences of the documents that the first does not tell a feed enough about: design documents, tombstones,
/// those with several leaves, and those whose last change did not bring their body.
inline constexpr size_t irregular_view = 1;

struct MangoIndexes {
  /// In the order of their design documents.
  std::vector<mango::JsonIndex> indexes;
  /// One for each. A row's value is `[body, "rev"]`, the winner's Revision, which saves a query one read for
  /// each document.
  std::vector<IndexDefinitionPtr> definitions;
};

/// From memory, unless a design document has just changed.
std::shared_ptr<const MangoIndexes> mango_indexes(const Database& database);

/// An index as a view of its design document: one view, with null values and `_count`. It is built only if it
/// is queried that way. Null if the view is not an index that we can use.
IndexDefinitionPtr mango_view_definition(const Database& database, const DesignDocument& design,
                                         const ViewDefinition& view);
/// Both kinds of definition for each of its indexes. Nothing if its language is not Mango.
std::vector<IndexDefinitionPtr> mango_index_definitions(const Database& database,
                                                        const DesignDocument& design);

/// Returns false if it was there already. An index of the same name is replaced.
/// Throws Error "invalid_ddoc_lang", "invalid_partitioned_option", or what Database::put throws.
bool create_mango_index(const Database& database, const mango::IndexRequest& request);
/// The design document goes with its last index. Both throw Error "not_found", or what Database::put throws.
void delete_mango_index(const Database& database, std::string_view design_id, std::string_view name);
void delete_mango_indexes(const Database& database, std::string_view design_id);

}  // namespace coppice
