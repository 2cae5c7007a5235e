// Prints the method and pattern of each of the server's routes, for routes.js.
#include <iostream>

#include "http/routes.hpp"

int main() {
  using namespace coppice::http;
  Router router;
  add_all_routes(router);
  for (const Route* route : router.routes()) {
    // Only `add_any` takes methods that have no name.
    std::cout << (route->method == Method::other ? "*" : method_name(route->method)) << ' ' << route->pattern
              << '\n';
  }
}
