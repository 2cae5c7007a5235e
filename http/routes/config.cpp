#include "database/folder.hpp"
#include "http/auth/authenticator.hpp"
#include "http/routes.hpp"
#include "http/routes/node.hpp"

namespace coppice::http {
namespace {

/// In CouchDB these name programs to run. Here they do nothing, and are refused as they are there.
constexpr std::string_view closed_sections[] = {"daemons",
                                                "external",
                                                "httpd_db_handlers",
                                                "httpd_design_handlers",
                                                "httpd_global_handlers",
                                                "native_query_servers",
                                                "os_daemons",
                                                "query_servers"};

Error unknown_value() { return not_found("unknown_config_value"); }

std::string shown(const Context& context, std::string_view section, const std::string& value) {
  return section == "admins" ? context.services().authenticator.hashed(value) : value;
}

void write_section(JsonWriter& writer, const Context& context, std::string_view name,
                   const ConfigSection& section) {
  writer.begin_object();
  for (const auto& [key, value] : section) writer.field(key, shown(context, name, value));
  writer.end_object();
}

Response get_all(Context& context) {
  require_node_admin(context);
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (const auto& [name, section] : context.config().all())
    write_section(writer.key(name), context, name, section);
  writer.end_object();
  return Response::json(Status::ok, std::move(text));
}

Response get_section(Context& context) {
  require_node_admin(context);
  const std::string_view name = context.param("section");
  std::string text;
  JsonWriter writer(text);
  write_section(writer, context, name, context.config().section(name));
  return Response::json(Status::ok, std::move(text));
}

Response get_value(Context& context) {
  require_node_admin(context);
  const std::optional<std::string> value =
      context.config().get(context.param("section"), context.param("key"));
  if (!value) throw unknown_value();
  return Response::json(Status::ok, to_json(shown(context, context.param("section"), *value)));
}

/// [chttpd] config_whitelist, such as `[{chttpd,config_whitelist}, {log,'*'}]`, names all that may be
/// changed. One that is no list allows only its own repair.
bool is_whitelisted(const Config& config, std::string_view section, std::string_view key) {
  std::string list = config.text("chttpd", "config_whitelist");
  if (list.empty()) return true;
  std::erase_if(list, [](char character) {
    return std::string_view(" \"'<>").find(character) != std::string_view::npos;
  });
  if (!list.starts_with('[') || !list.ends_with(']')) return key == "config_whitelist";
  const auto has = [&](std::string_view name) {
    return list.find(concat('{', section, ',', name, '}')) != std::string::npos;
  };
  return has(key) || has("*");
}

void require_changeable(const Context& context) {
  require_node_admin(context);
  const std::string_view section = context.param("section");
  const std::string_view key = context.param("key");
  if (std::find(std::begin(closed_sections), std::end(closed_sections), section) !=
      std::end(closed_sections)) {
    throw forbidden("Config section blacklisted for modification over HTTP API.");
  }
  if (!is_utf8(section) || !is_utf8(key)) throw bad_request("Invalid configuration key");
  if (!is_whitelisted(context.config(), section, key)) {
    throw Error("modification_not_allowed", "This config variable is read-only");
  }
}

/// Replies with the value that the key had.
Response change(Context& context, std::optional<std::string> value) {
  const std::string_view section = context.param("section");
  const bool keeps = context.request().header("X-Couch-Persist") != "false";
  const std::optional<std::string> previous =
      context.config().set(section, context.param("key"), std::move(value),
                           keeps ? Config::Keep::across_restarts : Config::Keep::until_restart);
  return Response::json(Status::ok, to_json(previous ? shown(context, section, *previous) : ""));
}

Response put_value(Context& context) {
  require_changeable(context);
  const Json body = context.request().json();
  if (!body.view().is_string()) throw bad_request("A configuration value must be a JSON string.");
  std::string value = body.view().string();
  if (context.param("section") != "admins") {
    if (value.find_first_of("\r\n") != std::string::npos) throw bad_request("Invalid configuration value");
    return change(context, std::string(trim(value)));
  }
  if (value.empty()) throw bad_request("An admin's password must not be empty.");
  if (context.param("key").find(':') != std::string_view::npos)
    throw bad_request("An admin's name must not hold a colon.");
  if (!PasswordHash::parse(value))
    value = PasswordHash::create(value, context.folder().settings()->password_iterations).str();
  return change(context, std::move(value));
}

Response delete_value(Context& context) {
  require_changeable(context);
  const std::string_view section = context.param("section");
  if (!context.config().get(section, context.param("key"))) throw unknown_value();
  if (section == "admins" && context.config().section(section).size() == 1)
    throw forbidden("The last admin cannot be removed.");
  return change(context, std::nullopt);
}

Response reload(Context& context) {
  require_node_admin(context);
  context.services().reload_config();
  return Response::ok();
}

}  // namespace

void add_config_routes(Router& router) {
  router.add(Method::get, "/_node/{node}/_config", Runs::on_pool, get_all);
  router.add(Method::post, "/_node/{node}/_config/_reload", Runs::on_pool, reload);
  router.add(Method::get, "/_node/{node}/_config/{section}", Runs::on_pool, get_section);
  router.add(Method::get, "/_node/{node}/_config/{section}/{key}", Runs::on_pool, get_value);
  router.add(Method::put, "/_node/{node}/_config/{section}/{key}", Runs::on_pool, put_value);
  router.add(Method::delete_, "/_node/{node}/_config/{section}/{key}", Runs::on_pool, delete_value);
}

}  // namespace coppice::http
