#include "replicator/remote/connection.hpp"

#include <algorithm>

#include "replicator/endpoint.hpp"
#include "replicator/remote/url.hpp"
#include "support/encoding.hpp"
#include "support/multipart.hpp"
#include "support/percent.hpp"
#include "support/scope_exit.hpp"
#include "support/text.hpp"

namespace coppice::replication {
namespace {

// For a cookie that does not say. CouchDB's last ten minutes by default.
constexpr uint32_t assumed_session_seconds = 120;
// Anything longer is no error of CouchDB's, and not worth parsing on the loop.
constexpr size_t longest_error_bytes = size_t{64} << 10;

bool is_redirect(long status) { return status == 301 || status == 302 || status == 307 || status == 308; }

/// The same origin, or the same host's https in place of its http.
bool may_have_credentials(const std::string& database_url, const Url& url) {
  const std::string origin = url.origin() + '/';
  if (database_url.starts_with(origin)) return true;
  return url.scheme() == "https" && !url.part(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT) &&
         database_url.starts_with("http" + origin.substr(url.scheme().size()));
}

FailureKind kind_of(long status, const std::optional<Error>& error) {
  if (status == 401 || status == 403) return FailureKind::denied;
  if (status == 413 || status == 414 || status == 431) return FailureKind::too_large;
  if (status == 408 || status == 429 || status >= 500) return FailureKind::transient;
  // Only the database may condemn a document. Anything else is a proxy in trouble.
  if (!error) return FailureKind::transient;
  if (error->name() == "diverged") return FailureKind::diverged;
  if (error->name() == "missing_stub" || error->name() == "content_mismatch")
    return FailureKind::missing_stub;
  if (status == 400 || error->name() == "attachment_gone") return FailureKind::rejected;
  if (status == 409) return FailureKind::transient;
  const bool inside_database = error->reason().starts_with("missing") || error->reason() == "deleted";
  return status == 404 && !inside_database ? FailureKind::missing_database : FailureKind::fatal;
}

}  // namespace

Task<std::shared_ptr<Transfer>> Connection::start(const Call& call) {
  if (wants_session_ && !signing_in_ && loop_.now() >= renew_at_) co_await sign_in();
  const bool sends_cookie = has_session() && !call.with_password;
  auto reply = co_await follow_redirects(call, credentials(call));
  if (reply->status() != 401 || !sends_cookie) co_return reply;
  cookie_.clear();
  if (!signing_in_) co_await sign_in();
  co_return co_await follow_redirects(call, credentials(call));
}

Task<Reply> Connection::finish(Transfer& transfer) {
  Reply reply{.status = transfer.status(), .retry_after = transfer.retry_after()};
  for (;;) {
    const std::string bytes = co_await transfer.read();
    if (bytes.empty()) co_return std::move(reply);
    if (!reply.is_success() && reply.body.size() + bytes.size() > longest_error_bytes)
      co_return std::move(reply);
    if (reply.body.size() + bytes.size() > limits::message_bytes) {
      throw Failure{FailureKind::too_large,
                    {"too_large", concat("A reply from ", address_.url, " is too large.")}};
    }
    reply.body += bytes;
  }
}

Task<Reply> Connection::exchange(const Call& call) {
  const auto transfer = co_await start(call);
  co_return co_await finish(*transfer);
}

Failure Connection::failure(const Reply& reply) const {
  const std::optional<Json> json =
      reply.body.size() > longest_error_bytes ? std::nullopt : Json::try_parse(reply.body);
  std::optional<Error> said;
  if (json && (*json)["error"].is_string()) said = peer_error(*json);
  const FailureKind kind = kind_of(reply.status, said);
  if (kind == FailureKind::missing_database) return missing_database_failure(describe(address_));

  const std::string answered = concat(address_.url, " answered with status ", reply.status);
  if (kind == FailureKind::transient) {
    const std::string detail = said ? concat(" (", said->name(), ": ", said->reason(), ")") : "";
    return {kind, {"bad_gateway", answered + detail}, reply.retry_after};
  }
  if (kind == FailureKind::denied) {
    const std::string detail = said ? ": " + said->reason() : "";
    return {kind,
            unauthorized(concat("unauthorized to access or create database ", describe(address_), detail))};
  }
  return {kind, said.value_or(Error("too_large", answered))};
}

Failure Connection::nonsense(std::string_view what) const {
  return {FailureKind::transient,
          {"bad_gateway", concat(address_.url, " gave a reply that makes no sense: ", what)}};
}

void Connection::cancel() {
  cancelled_ = true;
  for (const auto& weak : std::exchange(transfers_, {})) {
    if (const auto transfer = weak.lock()) transfer->abort(cancelled_failure());
  }
}

Milliseconds Connection::heartbeat() const {
  return std::min(limits::heartbeat, tuning_.connection_timeout / 3);
}

Task<std::shared_ptr<Transfer>> Connection::follow_redirects(const Call& call, std::string credentials) {
  std::string location = (call.to_server ? server_url() : address_.url) + call.path;
  bool trusted = true;
  for (unsigned hops = 0; hops <= limits::redirects; ++hops) {
    HttpRequest request{.method = std::string(call.method),
                        .url = location,
                        .body = call.body,
                        .is_sent_once = call.is_sent_once};
    if (trusted) request.headers = address_.headers;
    if (trusted && !credentials.empty()) request.headers.push_back(credentials);
    request.headers.push_back(concat("Accept: ", call.accept));
    if (call.range_start > 0) request.headers.push_back(concat("Range: bytes=", call.range_start, '-'));
    if (call.method != "GET") request.headers.push_back("Content-Type: " + call.content_type);
    auto reply = transfer(std::move(request));
    co_await reply->begin();
    if (!is_redirect(reply->status())) co_return reply;

    Url next;
    const bool is_sound = next.set(location) && next.set(reply->header("Location")) && next.is_http();
    if (!is_sound || (location.starts_with("https:") && next.scheme() != "https")) break;
    trusted = trusted && may_have_credentials(address_.url, next);
    location = next.text();
  }
  throw Failure{FailureKind::fatal,
                {"bad_gateway", concat(address_.url, " redirects in a loop, or away from ",
                                       address_.url.starts_with("https:") ? "https." : "http and https.")}};
}

std::shared_ptr<Transfer> Connection::transfer(HttpRequest request) {
  if (cancelled_) throw cancelled_failure();
  auto started =
      std::make_shared<Transfer>(client_, std::move(request), address_, tuning_.connection_timeout);
  std::erase_if(transfers_, [](const auto& weak) { return weak.expired(); });
  transfers_.push_back(started);
  return started;
}

// It is not redirected, since the password is in its body. Requests meanwhile carry the password too.
Task<> Connection::sign_in() {
  signing_in_ = true;
  const ScopeExit done([this] { signing_in_ = false; });
  cookie_.clear();
  const Login& login = *address_.login;
  HttpRequest request{.method = "POST",
                      .url = server_url() + "/_session",
                      .headers = address_.headers,
                      .body = Payload(concat("name=", percent_encode(login.name),
                                             "&password=", percent_encode(login.password)))};
  request.headers.emplace_back("Accept: application/json");
  request.headers.emplace_back("Content-Type: application/x-www-form-urlencoded");
  const Milliseconds asked_at = loop_.now();
  const auto answer = transfer(std::move(request));
  co_await answer->begin();
  const Reply reply = co_await finish(*answer);
  if (reply.status == 429 || reply.status == 503) throw failure(reply);

  for (size_t index = 0; reply.is_success() && !answer->header("Set-Cookie", index).empty(); ++index) {
    const std::string header = answer->header("Set-Cookie", index);
    if (!header.starts_with("AuthSession=")) continue;
    cookie_ = header.substr(0, header.find(';'));
    const auto seconds = parse_integer<uint32_t>(header_parameter(header, "Max-Age").value_or(""));
    renew_at_ = asked_at + Milliseconds{seconds.value_or(assumed_session_seconds)} * 1000 / 2;
  }
  wants_session_ = has_session();
}

std::string Connection::credentials(const Call& call) const {
  if (has_session() && !call.with_password) return "Cookie: " + cookie_;
  if (!address_.login) return {};
  return "Authorization: Basic " + to_base64(concat(address_.login->name, ':', address_.login->password));
}

std::string document_path(std::string_view id) {
  const size_t prefix = is_design_id(id) || is_local_id(id) ? id.find('/') + 1 : 0;
  const std::string_view name = id.substr(prefix);
  // Proxies fold these two away unless they are escaped.
  const std::string escaped = name == "." ? "%2E" : name == ".." ? "%2E%2E" : percent_encode(name);
  return concat('/', id.substr(0, prefix), escaped);
}

}  // namespace coppice::replication
