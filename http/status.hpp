#pragma once

#include <cstdint>
#include <string_view>

#include "support/error.hpp"

namespace coppice::http {

/// Any other code from 200 to 599 may be cast to this.
enum class Status : uint16_t {
  ok = 200,
  created = 201,
  accepted = 202,
  no_content = 204,
  partial_content = 206,
  moved_permanently = 301,
  found = 302,
  not_modified = 304,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  not_acceptable = 406,
  request_timeout = 408,
  conflict = 409,
  gone = 410,
  precondition_failed = 412,
  content_too_large = 413,
  uri_too_long = 414,
  unsupported_media_type = 415,
  range_not_satisfiable = 416,
  expectation_failed = 417,
  too_many_requests = 429,
  headers_too_large = 431,
  internal_server_error = 500,
  not_implemented = 501,
  bad_gateway = 502,
  service_unavailable = 503,
  insufficient_storage = 507,
};

/// The one place where an Error's name becomes a status. A name that it does not list is a 500.
Status status_for(const Error& error);

std::string_view status_phrase(Status status);

}  // namespace coppice::http
