#pragma once

#include <ctime>
#include <limits>

#include "database/user.hpp"
#include "http/server_settings.hpp"

namespace coppice::http {

struct VerifiedToken {
  User user;
  std::time_t expires = std::numeric_limits<std::time_t>::max();
};

/// Checks a JSON Web Token's signature and claims. With a public key that is too slow for a loop.
/// Throws Error "bad_request", or "unauthorized" for one that is out of date or names nobody.
VerifiedToken verify_token(std::string_view token, const JwtSettings& settings, std::time_t now);

}  // namespace coppice::http
