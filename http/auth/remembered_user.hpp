#pragma once

#include <ctime>
#include <string>

#include "http/context.hpp"

namespace coppice::http {

/// Who last proved themselves on a connection, so that the same headers need no second look.
struct RememberedUser {
  std::string authorization;
  std::string cookie;
  User user;
  Credentials credentials = Credentials::none;
  /// See Login.
  std::string password_salt;
  /// Authenticator::generation, from before the proof was checked.
  uint64_t generation = 0;
  std::time_t until = 0;
};

}  // namespace coppice::http
