#pragma once

#include <functional>

#include "http/response.hpp"
#include "views/view_query.hpp"

// Results are laid out as CouchDB's are, a row to a line, because some clients read them by lines.
namespace coppice::http {

/// A short result is one plain reply, and a longer one is streamed.
Response rows_response(RowCursorPtr cursor);

/// {"results": […]}. Each cursor is opened, on the pool, when the one before it has ended.
Response results_response(size_t count, std::function<RowCursorPtr(size_t index)> open);

}  // namespace coppice::http
