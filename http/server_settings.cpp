#include "http/server_settings.hpp"

#include <algorithm>

#include "database/folder.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "views/script/script_pool.hpp"

namespace coppice::http {
namespace {

/// PouchDB sends a hundred documents at a time, with their attachments in base64.
constexpr uint64_t default_max_body_bytes = uint64_t{256} << 20;
/// Twice the default for one attachment. Uploads go to disk as they arrive.
constexpr uint64_t default_max_upload_bytes = uint64_t{8} << 30;
/// Long enough for a phone to pass through a tunnel.
constexpr uint64_t default_client_timeout_ms = 60'000;
constexpr uint64_t default_max_connections = 65'536;
/// A lower value would leave an admin no way to raise it again.
constexpr uint64_t min_client_timeout_ms = 100;
/// Half of a thread's stack.
constexpr uint64_t max_script_stack_bytes = 4 << 20;

constexpr std::string_view default_cors_methods = "CONNECT,COPY,DELETE,GET,HEAD,OPTIONS,POST,PUT,TRACE";
constexpr std::string_view default_cors_headers =
    "accept,accept-language,authorization,content-encoding,content-language,content-length,content-range,"
    "content-type,destination,expires,if-match,if-none-match,last-event-id,last-modified,origin,pragma,range,"
    "x-couch-full-commit,x-couch-id,x-couch-persist,x-couch-request-id,x-couchdb-www-authenticate,"
    "x-http-method-override,x-requested-with";
constexpr std::string_view default_exposed_headers =
    "content-type, cache-control, accept-ranges, content-range, etag, location, retry-after, server, "
    "x-couch-id, x-couch-request-id, x-couch-update-newrev";

CorsSettings read_cors(const Config& config) {
  return {.enabled = config.flag("chttpd", "enable_cors", false),
          .origins = config.list("cors", "origins"),
          .credentials = config.flag("cors", "credentials", false),
          .methods = config.list("cors", "methods", default_cors_methods),
          .headers = config.list("cors", "headers", default_cors_headers),
          .exposed_headers = config.text("cors", "exposed_headers", default_exposed_headers),
          .max_age = config.number("cors", "max_age", 600)};
}

CookieSettings read_cookies(const Config& config, std::string_view secret) {
  CookieSettings cookies{
      .secret = config.text("chttpd_auth", "secret", secret),
      .lifetime_seconds = std::min<uint64_t>(config.number("chttpd_auth", "timeout", 600), UINT32_MAX),
      .persistent = config.flag("chttpd_auth", "allow_persistent_cookies", true)};
  const std::string domain = config.text("chttpd_auth", "cookie_domain");
  if (!domain.empty()) cookies.attributes += "; Domain=" + domain;
  const std::string same_site = config.text("chttpd_auth", "same_site");
  for (const std::string_view policy : {"Strict", "Lax", "None"}) {
    if (equals_ignoring_case(same_site, policy)) cookies.attributes += concat("; SameSite=", policy);
  }
  return cookies;
}

/// Such as `exp, {iss, "https://example.com"}`.
std::vector<JwtSettings::Claim> parse_claims(std::string_view text) {
  std::vector<JwtSettings::Claim> claims;
  const auto unquoted = [](std::string_view word) {
    word = trim(word);
    return std::string(word.size() >= 2 && word.starts_with('"') ? word.substr(1, word.size() - 2) : word);
  };
  while (!(text = trim(text)).empty()) {
    const bool is_pair = text.starts_with('{');
    const size_t end = std::min(text.find(is_pair ? '}' : ','), text.size());
    const std::string_view item = text.substr(0, end);
    if (const size_t comma = item.find(','); comma != std::string_view::npos) {
      claims.push_back({unquoted(item.substr(1, comma - 1)), unquoted(item.substr(comma + 1))});
    } else if (!item.empty()) {
      claims.push_back({unquoted(item), ""});
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return claims;
}

/// Dots part the names, unless a backslash comes first.
std::vector<std::string> parse_claim_path(std::string_view text) {
  std::vector<std::string> path;
  for (const std::string_view piece : split(text, '.')) {
    if (!path.empty() && path.back().ends_with('\\')) {
      path.back().back() = '.';
      path.back() += piece;
    } else {
      path.emplace_back(piece);
    }
  }
  return path;
}

JwtSettings read_jwt(const Config& config) {
  const std::string path = config.text("jwt_auth", "roles_claim_path");
  return {.keys = config.section("jwt_keys"),
          .required_claims = parse_claims(config.text("jwt_auth", "required_claims")),
          .roles_path = path.empty()
                            ? std::vector{config.text("jwt_auth", "roles_claim_name", "_couchdb.roles")}
                            : parse_claim_path(path)};
}

ProxySettings read_proxy(const Config& config) {
  const std::string handlers = config.text("chttpd", "authentication_handlers");
  return {.enabled = handlers.find("proxy_authentication_handler") != std::string::npos,
          .needs_token = config.flag("chttpd_auth", "proxy_use_secret", true),
          .name_header = config.text("chttpd_auth", "x_auth_username", "X-Auth-CouchDB-UserName"),
          .roles_header = config.text("chttpd_auth", "x_auth_roles", "X-Auth-CouchDB-Roles"),
          .token_header = config.text("chttpd_auth", "x_auth_token", "X-Auth-CouchDB-Token")};
}

std::string users_database(const Config& config) {
  return config.text("chttpd_auth", "authentication_db", Settings().users_database);
}

Settings read_folder_settings(const Config& config) {
  Settings settings;
  const auto read = [&](std::string_view section, std::string_view key, uint64_t& value) {
    value = config.number(section, key, value);
  };
  read("couchdb", "max_document_size", settings.max_document_size);
  read("couchdb", "max_attachment_size", settings.max_attachment_size);
  read("couchdb", "max_document_id_length", settings.max_document_id_length);
  read("purge", "max_document_id_number", settings.max_purged_documents);
  read("purge", "max_revisions_number", settings.max_purged_revisions);
  read("query_server_config", "query_limit", settings.query_limit);
  read("query_server_config", "partition_query_limit", settings.partition_query_limit);

  const std::string security = config.text("couchdb", "default_security");
  if (security == "everyone") settings.default_security = DefaultSecurity::everyone;
  if (security == "admin_local") settings.default_security = DefaultSecurity::admin_local;
  settings.users_security_editable = config.flag("couchdb", "users_db_security_editable", false);
  settings.users_database = users_database(config);
  settings.public_user_fields = config.list("chttpd_auth", "public_fields");
  settings.password_iterations = static_cast<uint32_t>(std::clamp<uint64_t>(
      config.number("chttpd_auth", "iterations", default_password_iterations), 1, max_password_iterations));
  return settings;
}

ScriptLimits read_script_limits(const Config& config) {
  const ScriptLimits usual;
  return {.timeout_ms = config.number("couchdb", "os_process_timeout", usual.timeout_ms),
          .memory_bytes = config.number("quickjs", "memory_limit_bytes", usual.memory_bytes),
          .stack_bytes = std::clamp<uint64_t>(
              config.number("quickjs", "stack_limit_bytes", usual.stack_bytes), 1, max_script_stack_bytes),
          .reduce_limit = config.text("query_server_config", "reduce_limit", "true") == "true"};
}

LogLevel log_level_named(std::string_view name) {
  if (name == "debug") return LogLevel::debug;
  if (name.starts_with("warn")) return LogLevel::warning;
  if (name == "none") return LogLevel::off;
  for (const std::string_view grave : {"err", "crit", "alert", "emerg"}) {
    if (name.starts_with(grave)) return LogLevel::error;
  }
  return LogLevel::info;
}

}  // namespace

ServerSettings ServerSettings::read(const Config& config, std::string_view cookie_secret) {
  const auto auth_flag = [&](std::string_view key) {
    return config.flag("chttpd", key, config.flag("chttpd_auth", key, false));
  };
  const bool up_is_open = auth_flag("require_valid_user_except_for_up");
  return {.admins = config.section("admins"),
          .users_database = http::users_database(config),
          .require_valid_user = up_is_open || auth_flag("require_valid_user"),
          .up_is_open = up_is_open,
          .challenge = config.text("chttpd", "WWW-Authenticate"),
          .cookies = read_cookies(config, cookie_secret),
          .jwt = read_jwt(config),
          .proxy = read_proxy(config),
          .cors = read_cors(config),
          .allow_jsonp = config.flag("chttpd", "allow_jsonp", false),
          .plus_is_space = config.flag("chttpd", "decode_plus_to_space", false),
          .forwarded_host_header = config.text("chttpd", "x_forwarded_host", "X-Forwarded-Host"),
          .max_body_bytes = config.number("chttpd", "max_http_request_size", default_max_body_bytes),
          .max_upload_bytes = config.number("chttpd", "max_http_request_size", default_max_upload_bytes),
          .client_timeout_ms = std::max(config.number("chttpd", "client_timeout", default_client_timeout_ms),
                                        min_client_timeout_ms),
          .max_connections =
              std::max<uint64_t>(config.number("chttpd", "max_connections", default_max_connections), 1)};
}

void configure_library(const Config& config, Folder& folder) {
  folder.set_settings(read_folder_settings(config));
  folder.scripts().set_limits(read_script_limits(config));
  set_log_level(log_level_named(config.text("log", "level")));
}

}  // namespace coppice::http
