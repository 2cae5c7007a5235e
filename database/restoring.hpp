#pragma once

#include "database/user.hpp"

namespace coppice {

/// Added to a server admin's roles while they copy a database as it is. Validation functions judge edits, by
/// who makes them and by today's rules, so they would refuse much that the source rightly holds.
inline constexpr std::string_view restoring_role = "_restoring";
/// How a server admin asks for that role over HTTP, with the value `true`.
inline constexpr std::string_view restoring_header = "X-Coppice-Restore";

inline bool is_restoring(const User& user) { return user.has_role(restoring_role) && user.is_server_admin(); }

inline User restoring(User user) {
  user.roles.emplace_back(restoring_role);
  return user;
}

}  // namespace coppice
