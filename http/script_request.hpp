#pragma once

#include "http/context.hpp"

namespace coppice::http {

/// CouchDB's request object: the `req` of filter, update, show and list functions. Its `id` is the path's
/// {id}. Its `body` is the body's text, unless the route has parsed it and passes that.
Json script_request(Context& context, JsonView parsed_body = {});

}  // namespace coppice::http
