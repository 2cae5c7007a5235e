#pragma once

#include <string_view>

#include "http/request.hpp"
#include "http/server_settings.hpp"

namespace coppice::http {

/// The function that a JSON reply is to be passed to. Empty unless JSONP is on and the query names a sound
/// one.
std::string_view jsonp_callback(const Request& request, const ServerSettings& settings);

/// Throws Error "bad_request" if JSONP is on and the query's callback is more than a name.
void check_jsonp_callback(const Request& request, const ServerSettings& settings);

}  // namespace coppice::http
