#pragma once

#include <optional>

#include "database/user.hpp"
#include "http/request.hpp"
#include "http/server_settings.hpp"

namespace coppice::http {

/// The user for whom a proxy vouches in the request's headers. Nothing if proxy authentication is off, the
/// headers name nobody, or their token is wrong.
std::optional<User> user_from_proxy(const Request& request, const ServerSettings& settings);

}  // namespace coppice::http
