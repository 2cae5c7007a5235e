#pragma once

#include <string>

#include "views/view_query.hpp"

namespace coppice::mobile {

/// From "design/view", or the name of a native view.
struct ViewName {
  explicit ViewName(const char* argument);

  std::string design_id;
  std::string view;
};

ViewQuery view_query_argument(const char* options);

}  // namespace coppice::mobile
