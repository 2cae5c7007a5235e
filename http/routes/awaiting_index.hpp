#pragma once

#include <functional>

#include "http/context.hpp"
#include "views/index/index_definition.hpp"

namespace coppice::http {

/// A handler whose queries need cover no more than `asked_at`: see ViewQuery::as_of.
using QueryHandler = Response (*)(Context& context, const DatabaseState& asked_at);

/// Gives it the database's state at the time of the request.
Handler as_of_request(QueryHandler handler);

/// Has the index brought up to date, holding no thread meanwhile, and then runs `handler` where the caller is
/// running now.
Response after_update(Context& context, const IndexDefinitionPtr& index, QueryHandler handler,
                      const DatabaseState& asked_at);

/// Runs it on the pool.
Response on_pool(QueryHandler handler, const DatabaseState& asked_at);

}  // namespace coppice::http
