#pragma once

#include <string>
#include <vector>

#include "http/config.hpp"

namespace coppice {
class Folder;
}

namespace coppice::http {

/// The comments give the configuration keys, in [cors].
struct CorsSettings {
  /// [chttpd] enable_cors
  bool enabled = false;
  std::vector<std::string> origins;
  bool credentials = false;
  std::vector<std::string> methods;
  std::vector<std::string> headers;
  std::string exposed_headers;
  uint64_t max_age = 0;
};

/// In [chttpd_auth].
struct CookieSettings {
  std::string secret;
  /// timeout
  uint64_t lifetime_seconds = 0;
  /// allow_persistent_cookies
  bool persistent = true;
  /// From cookie_domain and same_site.
  std::string attributes;
};

/// In [jwt_auth].
struct JwtSettings {
  struct Claim {
    std::string name;
    /// Empty if any will do.
    std::string value;
  };

  /// [jwt_keys]. With none, tokens are ignored.
  ConfigSection keys;
  std::vector<Claim> required_claims;
  /// From roles_claim_path or roles_claim_name.
  std::vector<std::string> roles_path;
};

/// In [chttpd_auth].
struct ProxySettings {
  /// Whether [chttpd] authentication_handlers names proxy_authentication_handler.
  bool enabled = false;
  /// proxy_use_secret
  bool needs_token = true;
  /// x_auth_username, x_auth_roles and x_auth_token
  std::string name_header;
  std::string roles_header;
  std::string token_header;
};

/// What requests need of the configuration, parsed once for each change.
struct ServerSettings {
  /// [admins]
  ConfigSection admins;
  /// [chttpd_auth] authentication_db
  std::string users_database;
  /// [chttpd] require_valid_user and require_valid_user_except_for_up
  bool require_valid_user = false;
  bool up_is_open = false;
  /// [chttpd] WWW-Authenticate
  std::string challenge;
  CookieSettings cookies;
  JwtSettings jwt;
  ProxySettings proxy;
  CorsSettings cors;
  /// [chttpd] allow_jsonp
  bool allow_jsonp = false;
  /// [chttpd] decode_plus_to_space
  bool plus_is_space = false;
  /// [chttpd] x_forwarded_host
  std::string forwarded_host_header;

  /// [chttpd] max_http_request_size, for bodies that are held whole and for those that are streamed.
  uint64_t max_body_bytes = 0;
  uint64_t max_upload_bytes = 0;
  /// [chttpd] client_timeout
  uint64_t client_timeout_ms = 0;
  /// [chttpd] max_connections
  uint64_t max_connections = 0;

  /// `cookie_secret` serves unless the configuration has its own.
  static ServerSettings read(const Config& config, std::string_view cookie_secret);
};

/// Passes the configuration on to the folder, its scripts and the log.
void configure_library(const Config& config, Folder& folder);

}  // namespace coppice::http
