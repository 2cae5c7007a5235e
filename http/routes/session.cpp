#include "http/auth/authenticator.hpp"
#include "http/routes.hpp"

namespace coppice::http {
namespace {

struct SignIn {
  std::optional<std::string> name;
  std::string password;
};

SignIn read_sign_in(const Request& request) {
  SignIn sign_in;
  const auto take = [&](std::string_view field, std::string_view value) {
    if (field == "password") sign_in.password = value;
    if (field != "name" && field != "username") return;
    if (sign_in.name && sign_in.name != value) throw bad_request("request body must contain a username");
    sign_in.name = value;
  };
  if (request.has_content_type("application/x-www-form-urlencoded")) {
    std::string storage;
    for (const Field& field : parse_form(request.body(), storage)) take(field.name, field.value);
  } else if (request.has_content_type("application/json")) {
    const Json body = request.json_object();
    for (const JsonMember& member : body.view().members()) take(member.raw_name(), member.value.string());
  } else {
    throw Error("bad_content_type",
                "Content-Type must be 'application/x-www-form-urlencoded' or 'application/json'");
  }
  if (!sign_in.name) throw bad_request("request body must contain a username");
  return sign_in;
}

/// Sets the cookie, and redirects if the query names a page under `parameter`. It is always on this server.
Response session_reply(const Context& context, Status status, Json body, std::string_view cookie,
                       std::string_view parameter) {
  const auto page = context.request().query(parameter);
  if (page && !page->starts_with('/')) throw bad_request("path must begin with a /.");
  Response response = Response::json(page ? Status::found : status, std::move(body));
  if (page) response.add_header("Location", context.absolute_url(*page));
  response.add_header("Set-Cookie", set_cookie(cookie, context.settings().cookies, context.request()));
  return response;
}

Response finish_sign_in(Context& context, const Login* login) {
  if (!login) {
    const Error error = wrong_password();
    return session_reply(context, Status::unauthorized,
                         json_object({{"error", error.name()}, {"reason", error.reason()}}), "", "fail");
  }
  const std::string& name = *login->user.name;
  return session_reply(context, Status::ok,
                       json_object({{"ok", true}, {"name", name}, {"roles", login->user.roles}}),
                       SessionCookie::issue(name, login->salt, context.settings().cookies).value(), "next");
}

Response sign_in(Context& context) {
  SignIn given = read_sign_in(context.request());
  return context.services().authenticator.check_password(context, std::move(*given.name),
                                                         std::move(given.password), finish_sign_in);
}

Response sign_out(Context& context) {
  return session_reply(context, Status::ok, json_object({{"ok", true}}), "", "next");
}

/// CouchDB's name for the way in which a user was recognised. One who showed no credentials came by a proxy.
std::string_view handler_name(Credentials credentials) {
  if (credentials == Credentials::basic) return "default";
  if (credentials == Credentials::cookie) return "cookie";
  return credentials == Credentials::jwt ? "jwt" : "proxy";
}

Response get_session(Context& context) {
  const User& user = context.user();
  if (!user.name && context.request().query("basic") == "true") {
    return Response::error(unauthorized("Please login."))
        .with_header("WWW-Authenticate", "Basic realm=\"server\"");
  }
  std::vector<std::string_view> handlers = {"cookie", "default"};
  if (!context.settings().jwt.keys.empty()) handlers.insert(handlers.begin() + 1, "jwt");
  if (context.settings().proxy.enabled) handlers.insert(handlers.begin(), "proxy");

  std::string info;
  JsonWriter writer(info);
  writer.begin_object().field("authentication_handlers", handlers);
  if (user.name) writer.field("authenticated", handler_name(context.credentials()));
  if (const auto users = context.config().get("chttpd_auth", "authentication_db"))
    writer.field("authentication_db", *users);
  writer.end_object();
  const Json name = user.name ? to_json(*user.name) : Json();
  return Response::json(Status::ok, {{"ok", true},
                                     {"userCtx", json_object({{"name", name}, {"roles", user.roles}})},
                                     {"info", JsonView::trusted(info)}});
}

}  // namespace

void add_session_routes(Router& router) {
  router.add(Method::get, "/_session", Runs::on_loop, get_session);
  router.add(Method::post, "/_session", Runs::on_loop, sign_in);
  router.add(Method::delete_, "/_session", Runs::on_loop, sign_out);
}

}  // namespace coppice::http
