#pragma once

#include <string_view>

#include "http/request.hpp"
#include "http/response.hpp"

namespace coppice::http {

/// The whole of `content`, or the parts that the Range header asks for (RFC 9110, section 14). `etag`, which
/// has no quotes, is for If-Range. Throws Error "requested_range_not_satisfiable".
Response ranged_reply(const Request& request, const ContentPtr& content, std::string_view content_type,
                      std::string_view etag);

}  // namespace coppice::http
