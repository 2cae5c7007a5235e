#pragma once

#include "database/live_query.hpp"
#include "http/context.hpp"

namespace coppice::http {

/// Whether it asks for `feed=eventsource`. Throws Error "bad_request" for the other kinds of feed.
bool is_live(const Request& request);

/// One event for each result.
Response live_response(Context& context, LiveQuery query);

}  // namespace coppice::http
