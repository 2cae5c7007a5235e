#include "http/dispatcher.hpp"

#include "http/auth/authenticator.hpp"
#include "http/auth/jwt.hpp"
#include "http/auth/proxy.hpp"
#include "http/auth/remembered_user.hpp"
#include "http/cors.hpp"
#include "http/jsonp.hpp"
#include "http/transport/exchange.hpp"
#include "http/transport/limits.hpp"
#include "support/encoding.hpp"

namespace coppice::http {
namespace {

/// As in CouchDB, a cookie is renewed once it has lived a tenth of its time.
constexpr uint64_t renewal_fraction = 10;

bool is_at(const Request& request, std::string_view name) {
  return request.path().size() == 1 && request.path()[0] == name;
}

bool is_signing_in(const Request& request) {
  return request.method() == Method::post && is_at(request, "_session");
}

/// Its files are the same for everybody, and hold the form that signs in.
bool is_for_dashboard(const Request& request) {
  return !request.path().empty() && request.path().size() <= 2 && request.path()[0] == "_utils";
}

/// What follows `scheme` in an Authorization header.
std::optional<std::string_view> credentials_for(std::string_view scheme, std::string_view authorization) {
  const size_t space = authorization.find(' ');
  if (space == std::string_view::npos || !equals_ignoring_case(authorization.substr(0, space), scheme))
    return std::nullopt;
  return trim(authorization.substr(space));
}

void require_valid_user(const Context& context) {
  const ServerSettings& settings = context.settings();
  if (!settings.require_valid_user || context.user().name || is_signing_in(context.request())) return;
  if (is_for_dashboard(context.request())) return;
  if (!(settings.up_is_open && is_at(context.request(), "_up")))
    throw unauthorized("Authentication required.");
}

/// Whether the request is for an existing database, rather than to create or delete one.
bool is_within_database(const Context& context) {
  const Request& request = context.request();
  return context.find_param("db") && (request.path().size() > 1 || request.method() == Method::post);
}

uint64_t body_limit(const Context& context, const Route& route) {
  const ServerSettings& settings = context.settings();
  if (route.is_upload) return settings.max_upload_bytes;
  if (is_within_database(context)) return settings.max_body_bytes;
  if (!context.user().is_server_admin()) return std::min(settings.max_body_bytes, max_stranger_body_bytes);
  // An admin who sets the limit too low must be able to raise it again.
  const bool is_for_node = context.find_param("node").has_value();
  return is_for_node ? std::max(settings.max_body_bytes, max_stranger_body_bytes) : settings.max_body_bytes;
}

}  // namespace

Response Dispatcher::admit(Exchange& exchange) {
  const Request& request = exchange.request();
  if (auto preflight = answer_preflight(exchange.settings().cors, request)) return std::move(*preflight);
  check_jsonp_callback(request, exchange.settings());
  // It has no generation, so the connection's next request, which may be another user's, is checked afresh.
  if (auto user = user_from_proxy(request, exchange.settings()))
    return accept(exchange, {.user = std::move(*user)});

  // The generation is read first, so that a change during the check leaves its result out of date.
  const uint64_t generation = services_.authenticator.generation();
  const std::string_view authorization = request.header("Authorization").value_or("");
  const std::string_view cookie =
      is_signing_in(request) ? "" : request.cookie(session_cookie_name).value_or("");
  const RememberedUser& remembered = exchange.remembered_user();
  if (remembered.generation == generation && remembered.authorization == authorization &&
      remembered.cookie == cookie && std::time(nullptr) < remembered.until) {
    return route(exchange);
  }
  refresh(exchange.settings_);
  return authenticate(exchange, {.authorization = std::string(authorization),
                                 .cookie = std::string(cookie),
                                 .generation = generation,
                                 .until = std::numeric_limits<std::time_t>::max()});
}

Response Dispatcher::authenticate(Exchange& exchange, RememberedUser proof) {
  exchange.remembered_user() = {};
  if (!proof.cookie.empty() && accept_cookie(exchange, proof)) return accept(exchange, std::move(proof));

  if (credentials_for("Bearer", proof.authorization) && !exchange.settings().jwt.keys.empty()) {
    return Response::on_pool([this, &exchange, proof](Context&) { return check_token(exchange, proof); });
  }

  const std::optional<std::string> pair =
      from_base64(credentials_for("Basic", proof.authorization).value_or(""));
  if (!pair) throw bad_request("Authorization header has invalid base64 value");
  // Browsers cannot forget a password, so pages sign out by replacing it with this one.
  if (pair->empty() || *pair == "_:_") return accept(exchange, std::move(proof));
  const size_t colon = std::min(pair->find(':'), pair->size());
  return services_.authenticator.check_password(
      exchange, pair->substr(0, colon), pair->substr(std::min(colon + 1, pair->size())),
      [this, &exchange, proof = std::move(proof)](Context&, const Login* login) mutable {
        if (!login) throw wrong_password();
        proof.user = login->user;
        proof.password_salt = login->salt;
        proof.credentials = Credentials::basic;
        return accept(exchange, std::move(proof));
      });
}

Response Dispatcher::check_token(Exchange& exchange, RememberedUser proof) {
  VerifiedToken verified = verify_token(*credentials_for("Bearer", proof.authorization),
                                        exchange.settings().jwt, std::time(nullptr));
  proof.user = std::move(verified.user);
  proof.credentials = Credentials::jwt;
  proof.until = verified.expires;
  // Back to the loop, which owns the connection.
  exchange.defer()([this, &exchange, proof = std::move(proof)](Context&) { return accept(exchange, proof); });
  return Response::deferred();
}

/// A cookie that has died is not an error: the request goes on as if it had none.
bool Dispatcher::accept_cookie(Exchange& exchange, RememberedUser& proof) const {
  const CookieSettings& settings = exchange.settings().cookies;
  const SessionCookie cookie = SessionCookie::parse(proof.cookie);
  std::optional<Login> login = services_.authenticator.check_cookie(cookie, exchange.settings());
  if (!login) return false;
  proof.user = std::move(login->user);
  proof.password_salt = login->salt;
  proof.credentials = Credentials::cookie;
  proof.until = cookie.issued_at + static_cast<std::time_t>(settings.lifetime_seconds / renewal_fraction) + 1;
  if (proof.until <= std::time(nullptr)) {
    const std::string value = SessionCookie::issue(cookie.name, login->salt, settings).value();
    exchange.renewed_cookie = set_cookie(value, settings, exchange.request());
  }
  return true;
}

Response Dispatcher::accept(Exchange& exchange, RememberedUser proof) {
  exchange.remembered_user() = std::move(proof);
  return route(exchange);
}

Response Dispatcher::route(Exchange& exchange) {
  exchange.user_ = exchange.remembered_user().user;
  exchange.credentials_ = exchange.remembered_user().credentials;
  exchange.password_salt_ = exchange.remembered_user().password_salt;
  require_valid_user(exchange);

  const Route& route = router_.match(exchange.request(), exchange.params_, exchange.param_storage_);
  exchange.set_route(route, body_limit(exchange, route));
  if (route.is_upload) return Response::on_pool(route.handler);
  // Nobody gets to fill our memory before we know that they may use the database.
  if (exchange.has_large_body() && is_within_database(exchange)) exchange.database();
  return {Response::Kind::read_body, nullptr};
}

void Dispatcher::decorate(Exchange& exchange, Response& response) const {
  const ServerSettings& settings = exchange.settings();
  add_cors_headers(settings.cors, exchange.request(), response);
  if (!exchange.renewed_cookie.empty() && !response.has_header("Set-Cookie")) {
    response.add_header("Set-Cookie", exchange.renewed_cookie);
  }
  // A challenge makes browsers put up their own dialogue, so by default there is none.
  if (response.status() != Status::unauthorized || response.has_header("WWW-Authenticate")) return;
  if (const auto wanted = exchange.request().header("X-CouchDB-WWW-Authenticate")) {
    response.add_header("WWW-Authenticate", *wanted);
  } else if (!settings.challenge.empty()) {
    response.add_header("WWW-Authenticate", settings.challenge);
  } else if (settings.require_valid_user) {
    response.add_header("WWW-Authenticate", "Basic realm=\"server\"");
  }
}

void Dispatcher::set_settings(ServerSettings settings) {
  const auto shared = std::make_shared<const ServerSettings>(std::move(settings));
  {
    const std::lock_guard lock(mutex_);
    settings_ = shared;
    latest_ = shared.get();
  }
  services_.authenticator.on_settings_changed(*shared);
}

std::shared_ptr<const ServerSettings> Dispatcher::settings() const {
  const std::lock_guard lock(mutex_);
  return settings_;
}

void Dispatcher::refresh(std::shared_ptr<const ServerSettings>& held) const {
  if (held.get() != latest_.load(std::memory_order_acquire)) held = settings();
}

}  // namespace coppice::http
