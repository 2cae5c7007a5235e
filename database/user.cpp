#include "database/user.hpp"

#include "support/error.hpp"

namespace coppice {

void User::require_server_admin() const {
  if (!is_server_admin()) throw unauthorized("You are not a server admin.");
}

}  // namespace coppice
