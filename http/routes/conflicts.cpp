#include "database/conflicts.hpp"

#include "http/routes.hpp"

namespace coppice::http {
namespace {

std::string start_id(const Request& request) {
  std::optional<std::string_view> text = request.query("start_key");
  if (!text) text = request.query("startkey");
  if (!text) return {};
  const std::optional<Json> key = Json::try_parse(*text);
  if (!key || !key->view().is_string())
    throw Error("query_parse_error", "`start_key` must be a JSON string.");
  return key->view().string();
}

size_t page_size(const Request& request) {
  const std::optional<std::string_view> text = request.query("limit");
  const std::optional<size_t> limit = text ? parse_integer<size_t>(*text) : default_conflict_page;
  if (!limit) throw Error("query_parse_error", "`limit` must be a whole number.");
  return *limit;
}

Response list(Context& context) {
  const Database& database = context.database();
  const Request& request = context.request();
  return Response::json(Status::ok, to_json(list_conflicts(database, start_id(request), page_size(request))));
}

Response show(Context& context) {
  return Response::json(Status::ok, to_json(read_conflict(context.database(), context.param("docid"))));
}

Response resolve(Context& context) {
  const Database& database = context.database();
  context.request().require_content_type();
  const std::string_view id = context.param("docid");
  const RevId rev = resolve_conflict(database, id, Resolution::parse(context.request().json_object()));
  return Response::json(Status::created, {{"ok", true}, {"id", id}, {"rev", rev}}).with_etag(rev.str());
}

}  // namespace

void add_conflict_routes(Router& router) {
  router.add(Method::get, "/{db}/_conflicts", Runs::on_pool, list);
  router.add(Method::get, "/{db}/_conflicts/{docid}", Runs::on_pool, show);
  router.add(Method::post, "/{db}/_conflicts/{docid}", Runs::on_pool, resolve);
}

}  // namespace coppice::http
