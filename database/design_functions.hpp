#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "database/database.hpp"
#include "support/content.hpp"
#include "views/design_document.hpp"
#include "views/view_query.hpp"

// Update, show and list functions, run on what the database's user may see. For `request`, the response
// object and the errors, see views/script/rendering.hpp.
namespace coppice {

/// What a show or list function made. It is complete before any is sent, so a slow reader holds no thread or
/// snapshot, and a failure is never half a page. A long body waits on disk.
struct Rendering {
  Json response;
  ContentPtr body;
};

/// The document that a show or update function is given, with `_revisions`. Missing if it is absent or
/// deleted.
Json read_for_function(const Database& database, std::string_view id, ReadOptions options = {});

Rendering render_show(const Database& database, const DesignDocument& design, std::string_view name,
                      JsonView document, JsonView request);
Rendering render_list(const Database& database, const DesignDocument& design, std::string_view name,
                      RowCursor& rows, JsonView request);

struct ProposedUpdate {
  /// For Database::put, which validates it like any other write.
  std::optional<Document> document;
  Json response;
};

/// Saves nothing. Also throws what parse_document throws, and Error "illegal_docid" for a document with no
/// id.
ProposedUpdate propose_update(const Database& database, const DesignDocument& design, std::string_view name,
                              JsonView document, JsonView request);

}  // namespace coppice
