#include <ctime>

#include "database/folder.hpp"
#include "http/config.hpp"
#include "http/routes.hpp"
#include "http/routes/scheduler.hpp"
#include "http/uuids.hpp"
#include "http/version.hpp"
#include "support/random.hpp"
#include "views/index/index_set.hpp"

namespace coppice::http {
namespace {

constexpr uint64_t default_max_uuids = 1000;

constexpr std::string_view icon =
    R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path d="M8 15V2M8 12L3 5M8 12l5-7" )"
    R"(fill="none" stroke="#2e7d32" stroke-width="2" stroke-linecap="round"/></svg>)";

Response welcome(Context& context) {
  const Config& config = context.config();
  const std::vector<std::string_view> features = {"access-ready", "partitioned", "scheduler"};
  const Json vendor = json_object({{"name", config.text("vendor", "name", "Coppice")},
                                   {"version", config.text("vendor", "version", coppice_version)}});
  return Response::json(Status::ok,
                        {{"couchdb", "Welcome"},
                         {"version", couchdb_version},
                         {"git_sha", "coppice"},
                         {"uuid", config.text("couchdb", "uuid", context.folder().engine().uuid())},
                         {"features", features},
                         {"vendor", vendor}});
}

Response up(Context& context) {
  const std::string mode = context.config().text("couchdb", "maintenance_mode");
  if (mode == "true") return Response::json(Status::not_found, {{"status", "maintenance_mode"}});
  if (mode == "nolb") return Response::json(Status::not_found, {{"status", "nolb"}});
  return Response::json(Status::ok, {{"status", "ok"}, {"seeds", json_object({})}});
}

Response uuids(Context& context) {
  const std::optional<uint64_t> count = parse_integer(context.request().query("count").value_or("1"));
  if (!count) throw bad_request("count must be a positive integer");
  if (*count > context.config().number("uuids", "max_count", default_max_uuids))
    throw bad_request("count parameter too large");
  if (*count > 10 && context.on_loop()) return Response::on_pool(uuids);
  return Response::json(Status::ok, {{"uuids", make_uuids(context.config(), *count)}})
      .with_header("Cache-Control", "no-cache")
      .with_header("Expires", "Mon, 01 Jan 1990 00:00:00 GMT")
      .with_header("Pragma", "no-cache")
      .with_etag(random_uuid());
}

Response membership(Context& context) {
  context.user().require_server_admin();
  const std::vector<std::string_view> nodes = {node_name};
  return Response::json(Status::ok, {{"all_nodes", nodes}, {"cluster_nodes", nodes}});
}

Response get_cluster_setup(Context& context) {
  context.user().require_server_admin();
  return Response::json(Status::ok, {{"state", "single_node_enabled"}});
}

Response post_cluster_setup(Context& context) {
  context.user().require_server_admin();
  context.request().require_content_type();
  const std::string action = context.request().json_object()["action"].string();
  if (action != "enable_single_node" && action != "finish_cluster") {
    throw bad_request(
        "Coppice runs as a single node, so the action must be enable_single_node or finish_cluster.");
  }
  context.folder().create_system_databases();
  return Response::ok(Status::created);
}

void write_index_tasks(JsonWriter& writer, Folder& folder) {
  for (const IndexTask& task : folder.indexes().tasks()) {
    writer.value(json_object(
        {{"node", node_name},
         {"type", "indexer"},
         {"database", task.database},
         {"design_document", task.design_id},
         {"changes_done", task.changes_done},
         {"total_changes", task.total_changes},
         {"progress",
          std::min<uint64_t>(100, 100 * task.changes_done / std::max<uint64_t>(task.total_changes, 1))},
         {"started_on", task.started_on},
         {"updated_on", task.updated_on}}));
  }
}

void write_compaction_tasks(JsonWriter& writer, Folder& folder) {
  for (const std::string& database : folder.engine().compacting()) {
    writer.value(json_object({{"node", node_name},
                              {"type", "database_compaction"},
                              {"database", database},
                              {"updated_on", std::time(nullptr)}}));
  }
}

Response active_tasks(Context& context) {
  context.user().require_server_admin();
  std::string text;
  JsonWriter writer(text);
  writer.begin_array();
  write_compaction_tasks(writer, context.folder());
  write_index_tasks(writer, context.folder());
  write_replication_tasks(writer, context.services());
  writer.end_array();
  return Response::json(Status::ok, std::move(text));
}

Response favicon(Context& /*context*/) {
  return Response::bytes(Status::ok, "image/svg+xml", Payload(std::string(icon)))
      .with_header("Cache-Control", "public, max-age=86400");
}

Handler refuse(std::string_view feature) {
  return [feature](Context&) -> Response {
    throw Error("not_implemented", concat("Coppice does not support ", feature, '.'));
  };
}

}  // namespace

void add_server_routes(Router& router) {
  router.add(Method::get, "/", Runs::on_loop, welcome);
  router.add(Method::get, "/_up", Runs::on_loop, up);
  router.add(Method::get, "/_uuids", Runs::on_loop, uuids);
  router.add(Method::get, "/_membership", Runs::on_loop, membership);
  router.add(Method::get, "/_cluster_setup", Runs::on_loop, get_cluster_setup);
  router.add(Method::post, "/_cluster_setup", Runs::on_pool, post_cluster_setup);
  router.add(Method::get, "/_active_tasks", Runs::on_pool, active_tasks);
  router.add(Method::get, "/favicon.ico", Runs::on_loop, favicon);

  for (const std::string_view pattern :
       {"/_search_analyze", "/_nouveau_analyze", "/{db}/_search_cleanup", "/{db}/_nouveau_cleanup",
        "/{db}/_design/{ddoc}/_search/{index}", "/{db}/_design/{ddoc}/_search_info/{index}",
        "/{db}/_design/{ddoc}/_search_disk_size/{index}", "/{db}/_design/{ddoc}/_nouveau/{index}",
        "/{db}/_design/{ddoc}/_nouveau_info/{index}",
        "/{db}/_partition/{partition}/_design/{ddoc}/_search/{index}"}) {
    router.add_any(pattern, Runs::on_loop, refuse("full-text search"));
  }
  router.add_any("/_reshard", Runs::on_loop, refuse("resharding"));
  router.add_any("/_reshard/{rest...}", Runs::on_loop, refuse("resharding"));
}

}  // namespace coppice::http
