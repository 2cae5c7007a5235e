#pragma once

#include <optional>

#include "http/request.hpp"
#include "http/response.hpp"
#include "http/server_settings.hpp"

namespace coppice::http {

/// The reply to a browser that asks whether it may send a request, if it may. It needs no credentials.
std::optional<Response> answer_preflight(const CorsSettings& cors, const Request& request);

/// Lets a page from an allowed origin read the reply.
void add_cors_headers(const CorsSettings& cors, const Request& request, Response& response);

}  // namespace coppice::http
