#pragma once

#include "http/request.hpp"
#include "http/services.hpp"

namespace coppice::http {

/// In a cluster, brings what this node holds of the configuration, the users and the request's database up to
/// every write that any node has acknowledged. It takes one round trip. Throws Error "service_unavailable".
void catch_up_for(const Request& request, Services& services);

}  // namespace coppice::http
