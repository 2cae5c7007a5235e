#pragma once

#include <string_view>

#include "support/function_ref.hpp"
#include "support/json.hpp"
#include "views/design_document.hpp"
#include "views/script/script_pool.hpp"

// The functions that answer one request: updates, shows and lists. `request` is CouchDB's request object, and
// they give its response object, with any of `code`, `headers`, `body`, `json` and `base64`.
//
// They throw Error "not_found" if there is no such function, "render_error" or the error that the function
// names if it throws, and what the classes in functions.hpp throw.
namespace coppice {

/// Takes the text of a body, piece by piece.
using TextSink = FunctionRef<void(std::string_view)>;
/// Gives the next row, valid until the next call, or the missing value after the last.
using NextRow = FunctionRef<JsonView()>;

struct UpdateOutcome {
  /// What to save, or missing.
  Json document;
  Json response;
};

/// `document` may be missing, here and in a show.
UpdateOutcome run_update(ScriptPool& pool, const DesignDocument& design, std::string_view name,
                         JsonView document, JsonView request);

/// The body goes to `sink`, and the response's `body` is then empty.
Json run_show(ScriptPool& pool, const DesignDocument& design, std::string_view name, JsonView document,
              JsonView request, TextSink sink);

/// `head` holds `total_rows` and `offset`. What `rows` or `sink` throws ends the function, and is thrown.
Json run_list(ScriptPool& pool, const DesignDocument& design, std::string_view name, JsonView head,
              JsonView request, NextRow rows, TextSink sink);

}  // namespace coppice
