#pragma once

#include "http/context.hpp"

namespace coppice::http {

/// For routes under /_node/{node}: throws unless the user is a server admin and the node is this one.
void require_node_admin(const Context& context);

}  // namespace coppice::http
