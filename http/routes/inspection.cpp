// Routes that explain a database to people, and change nothing.
#include "database/conflict_draft.hpp"
#include "database/folder.hpp"
#include "database/history.hpp"
#include "database/map_trial.hpp"
#include "http/routes.hpp"
#include "views/index/index_set.hpp"

namespace coppice::http {
namespace {

Json json_body(const Request& request) {
  request.require_content_type();
  return request.json_object();
}

Response get_tree(Context& context) {
  return Response::json(Status::ok, to_json(read_history(context.database(), context.param("docid"))));
}

Response post_draft(Context& context) {
  const Database& database = context.database();
  const FieldPicks picks = parse_field_picks(json_body(context.request())["take"]);
  return Response::json(Status::ok, to_json(draft_resolution(database, context.param("docid"), picks)));
}

Response post_try_map(Context& context) {
  const Database& database = context.database();
  return Response::json(Status::ok, to_json(try_map(database, json_body(context.request()))));
}

/// What `_active_tasks` says of one database's indexes, for admins of that database alone.
Response get_builds(Context& context) {
  const Database& database = context.database();
  database.require_admin();
  std::vector<Json> builds;
  for (const IndexTask& task : context.folder().indexes().tasks()) {
    if (task.database != database.name()) continue;
    builds.push_back(json_object({{"design_document", task.design_id},
                                  {"changes_done", task.changes_done},
                                  {"total_changes", task.total_changes},
                                  {"started_on", task.started_on}}));
  }
  return Response::json(Status::ok, {{"builds", builds}});
}

}  // namespace

void add_inspection_routes(Router& router) {
  router.add(Method::get, "/{db}/_tree/{docid}", Runs::on_pool, get_tree);
  router.add(Method::post, "/{db}/_conflicts/{docid}/_draft", Runs::on_pool, post_draft);
  router.add(Method::post, "/{db}/_try_map", Runs::on_pool, post_try_map);
  router.add(Method::get, "/{db}/_builds", Runs::on_pool, get_builds);
}

}  // namespace coppice::http
