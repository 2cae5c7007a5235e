#include "database/design_functions.hpp"

#include <algorithm>

#include "database/all_docs.hpp"
#include "database/views.hpp"
#include "http/config.hpp"
#include "http/routes.hpp"
#include "http/routes/awaiting_index.hpp"
#include "http/routes/view_options.hpp"
#include "http/script_request.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/percent.hpp"

namespace coppice::http {
namespace {

constexpr std::string_view html_type = "text/html; charset=utf-8";
constexpr std::string_view json_type = "application/json";

std::string design_id(std::string_view name) { return concat(design_prefix, name); }

std::shared_ptr<const DesignDocument> design_of(Context& context) {
  return context.database().design(design_id(context.param("ddoc")));
}

Error invalid_response(std::string_view what) {
  return {"external_response_error", concat("Invalid data from external server: ", what)};
}

/// RFC 9110's token.
bool is_header_name(std::string_view name) {
  return !name.empty() && std::all_of(name.begin(), name.end(), [](char character) {
    return character > ' ' && character < 0x7F &&
           std::string_view("\"(),/:;<=>?@[\\]{}").find(character) == std::string_view::npos;
  });
}

/// A function's response object, on its way to being a reply. It starts with the defaults.
struct ScriptReply {
  Status status = Status::ok;
  std::string content_type{json_type};
  Payload body;
  /// Unless empty, it replaces the function's own, since If-None-Match is answered before the function runs.
  std::string etag;

  Response build(Context& context, JsonView response) && {
    for (const JsonMember& member : response.members()) read(member.raw_name(), member.value);
    if (status == Status::no_content || status == Status::not_modified) body = {};
    for (const JsonMember& header : response["headers"].members()) {
      if (equals_ignoring_case(header.raw_name(), "Content-Type")) content_type = header.value.string();
    }

    Response reply = Response::bytes(status, content_type, std::move(body));
    for (const JsonMember& header : response["headers"].members()) {
      const std::string name = header.key.string();
      if (!is_header_name(name)) throw invalid_response(concat(header.key.text(), " is not a header's name"));
      if (equals_ignoring_case(name, "Content-Type")) continue;
      if (equals_ignoring_case(name, "ETag") && !etag.empty()) continue;
      reply.add_header(name, header.value.is_string() ? header.value.string() : header.value.text());
    }
    if (!etag.empty()) reply.set_etag(etag);
    // A page written by a database's admin must not act as whoever opens it, such as the server's admin.
    if (context.config().flag("csp", "showlist_enable", true)) {
      reply.add_header("Content-Security-Policy",
                       context.config().text("csp", "showlist_header_value", "sandbox"));
    }
    return reply;
  }

 private:
  void read(std::string_view field, JsonView value) {
    if (field == "code" && value.integer() >= 200 && value.integer() <= 599) {
      status = static_cast<Status>(*value.integer());
    } else if (field == "json") {
      set_body(json_type, concat(value.text(), '\n'));
    } else if (field == "body" && value.is_string()) {
      content_type = html_type;
      body.text() += value.string();
    } else if (field == "base64" && value.is_string()) {
      std::optional<std::string> bytes = from_base64(value.string());
      if (!bytes) throw invalid_response("`base64` is not base64");
      set_body("application/binary", std::move(*bytes));
    } else if (!(field == "headers" && value.is_object()) && field != "stop") {
      throw invalid_response(concat('`', field, "` is unknown, or has a value that it cannot have"));
    }
  }

  void set_body(std::string_view type, std::string bytes) {
    content_type = type;
    body = Payload(std::move(bytes));
  }
};

Payload payload_of(const ContentPtr& content) {
  Payload payload;
  payload.append(content);
  return payload;
}

/// Covers what a show may depend on, apart from its URL.
std::string show_etag(Context& context, const DesignDocument& design, JsonView document) {
  Hasher hasher(DigestKind::md5);
  hasher.update(design.rev.str()).update(document.text()).update(context.database().user_context().text());
  return to_hex(hasher.update(context.request().header("Accept").value_or("")).finish());
}

Response show(Context& context) {
  const Database& database = context.database();
  const Request& request = context.request();
  const auto design = design_of(context);
  const std::optional<std::string_view> id = context.find_param("id");
  const Json document = id ? read_for_function(database, *id, {.conflicts = true}) : Json();

  const std::string etag = show_etag(context, *design, document);
  const bool is_read = request.method() == Method::get || request.method() == Method::head;
  if (is_read && request.has_etag(etag)) return Response::not_modified(etag).with_header("Vary", "Accept");

  const Rendering page =
      render_show(database, *design, context.param("function"), document, script_request(context));
  ScriptReply reply{.content_type = std::string(page.body->size() > 0 ? html_type : json_type),
                    .body = payload_of(page.body),
                    .etag = etag};
  Response response = std::move(reply).build(context, page.response);
  if (!response.has_header("Vary")) response.add_header("Vary", "Accept");
  return response;
}

Response update(Context& context) {
  if (context.request().method() == Method::get || context.request().method() == Method::head) {
    throw Error("method_not_allowed", "Update functions do not allow GET");
  }
  const Database& database = context.database();
  const auto design = design_of(context);
  const std::optional<std::string_view> id = context.find_param("id");
  ProposedUpdate proposed =
      propose_update(database, *design, context.param("function"),
                     id ? read_for_function(database, *id) : Json(), script_request(context));

  // The reply is built first, so that a function whose response is refused has saved nothing.
  Response response = ScriptReply{.status = proposed.document ? Status::created : Status::ok}.build(
      context, proposed.response);
  if (proposed.document) {
    response.add_header("X-Couch-Id", percent_encode(proposed.document->id));
    response.add_header("X-Couch-Update-NewRev", database.put(std::move(*proposed.document)).str());
  }
  return response;
}

Response list(Context& context, const DatabaseState& asked_at) {
  const Database& database = context.database();
  const Request& request = context.request();
  const auto design = design_of(context);
  const std::string_view function = context.param("function");
  // Before the query, which may have an index to build.
  design->function(FunctionGroup::lists, function);

  ViewQuery query = view_query_of(context);
  query.as_of = asked_at;
  const std::string_view view = context.param("view");
  const std::string view_design = design_id(context.find_param("view_ddoc").value_or(design->name()));
  if (const auto index = view == "_all_docs" ? nullptr : awaited_index(database, view_design, view, query)) {
    return after_update(context, index, list, asked_at);
  }
  const RowCursorPtr rows = view == "_all_docs" ? list_documents(database, Listing::all, query)
                                                : query_view(database, view_design, view, query);
  const Json body = request.method() == Method::post ? request.json() : Json();
  const Rendering page = render_list(database, *design, function, *rows, script_request(context, body));
  return ScriptReply{.body = payload_of(page.body)}.build(context, page.response);
}

Handler invalid_path(const char* error_name) {
  return [error_name](Context& context) {
    design_of(context);
    return Response::error(Status::not_found, {error_name, "Invalid path."});
  };
}

Response refuse_rewrite(Context& context) {
  design_of(context);
  throw Error("not_implemented", "Rewrites are not supported. Rewrite URLs in a reverse proxy instead.");
}

}  // namespace

void add_design_function_routes(Router& router) {
  const auto below_design = [](std::string_view rest) { return concat("/{db}/_design/{ddoc}/", rest); };
  for (const std::string_view id : {"", "/{id...}"}) {
    router.add_any(below_design(concat("_show/{function}", id)), Runs::on_pool, show);
    router.add_any(below_design(concat("_update/{function}", id)), Runs::on_pool, update);
  }
  for (const std::string_view path : {"_list/{function}/{view}", "_list/{function}/{view_ddoc}/{view}"}) {
    router.add({Method::get, Method::options, Method::post}, below_design(path), Runs::on_pool,
               as_of_request(list));
  }
  router.add_any(below_design("_show"), Runs::on_pool, invalid_path("show_error"));
  router.add_any(below_design("_update"), Runs::on_pool, invalid_path("update_error"));
  router.add_any(below_design("_list"), Runs::on_pool, invalid_path("list_error"));
  router.add_any(below_design("_list/{function}"), Runs::on_pool, invalid_path("list_error"));
  router.add_any(below_design("_rewrite"), Runs::on_pool, refuse_rewrite);
  router.add_any(below_design("_rewrite/{path...}"), Runs::on_pool, refuse_rewrite);
}

}  // namespace coppice::http
