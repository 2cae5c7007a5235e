#pragma once

#include <ctime>
#include <string>

#include "http/request.hpp"
#include "http/server_settings.hpp"

namespace coppice::http {

inline constexpr std::string_view session_cookie_name = "AuthSession";

/// CouchDB's session cookie: a name and a time, signed with the server's secret and the user's salt. So the
/// server keeps no sessions, and a new password, which brings a new salt, ends them all.
struct SessionCookie {
  std::string name;
  std::time_t issued_at = 0;
  std::string signature;

  static SessionCookie issue(std::string name, std::string_view salt, const CookieSettings& settings);
  /// Throws Error "bad_request".
  static SessionCookie parse(std::string_view value);

  bool is_signed_with(std::string_view salt, const CookieSettings& settings) const;
  std::string value() const;
};

/// The value of a Set-Cookie header. An empty `value` signs out.
std::string set_cookie(std::string_view value, const CookieSettings& settings, const Request& request);

}  // namespace coppice::http
