#pragma once

#include "http/router.hpp"

// Each file in routes/ adds its own routes.
namespace coppice::http {

void add_server_routes(Router& router);
void add_session_routes(Router& router);
void add_node_routes(Router& router);

inline void add_all_routes(Router& router) {
  add_server_routes(router);
  add_session_routes(router);
  add_node_routes(router);
}

}  // namespace coppice::http
