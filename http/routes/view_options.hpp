#pragma once

#include <vector>

#include "http/context.hpp"
#include "views/view_query.hpp"

namespace coppice::http {

/// The options in the body of a POST, then those in the URL, and the path's {partition}.
ViewQuery view_query_of(const Context& context);

/// The body's `queries`, each on top of the URL's options.
std::vector<ViewQuery> view_queries_of(const Context& context);

}  // namespace coppice::http
