#include "http/routes/node.hpp"

#include "http/routes.hpp"
#include "http/stats.hpp"
#include "http/version.hpp"
#include "replicator/service/scheduler.hpp"
#include "support/thread_pool.hpp"
#include "views/collation.hpp"

namespace coppice::http {
namespace {

void require_this_node(const Context& context) {
  const std::string_view node = context.param("node");
  if (node != "_local" && node != node_name) throw Error("nodedown", concat(node, " is down"));
}

/// A monitoring account needs only the role `_metrics`.
void require_metrics_reader(const Context& context) {
  if (!context.user().has_role("_metrics")) context.user().require_server_admin();
  require_this_node(context);
}

JobCounts count_jobs(const Context& context) {
  JobCounts counts;
  for (const replication::JobInfo& job : context.services().scheduler.jobs().list())
    ++(job.status.error ? counts.crashed : counts.running);
  return counts;
}

Response get_node(Context& context) {
  require_node_admin(context);
  return Response::json(Status::ok, {{"name", node_name}});
}

Response get_stats(Context& context) {
  require_metrics_reader(context);
  const bool flat = context.request().query("flat") == "true";
  const Json all = context.services().stats.json(flat ? Stats::Detail::flat : Stats::Detail::described,
                                                 count_jobs(context));
  JsonView part = all;
  for (const std::string_view name : context.request().path().subspan(3)) part = part[name];
  return Response::json(Status::ok, to_json(part));
}

Response get_prometheus(Context& context) {
  require_metrics_reader(context);
  return Response::bytes(Status::ok, "text/plain; version=0.0.4",
                         Payload(context.services().stats.prometheus(count_jobs(context))));
}

Response get_system(Context& context) {
  require_metrics_reader(context);
  return Response::json(Status::ok, {{"uptime", context.services().stats.uptime_seconds()},
                                     {"memory", json_object({{"resident", resident_bytes()}})},
                                     {"run_queue", context.services().pool.backlog()},
                                     {"cores", core_count()}});
}

Response get_versions(Context& context) {
  require_node_admin(context);
  return Response::json(
      Status::ok,
      {{"coppice", json_object({{"version", coppice_version}})},
       {"javascript_engine", json_object({{"name", "quickjs"}})},
       {"collation_driver", json_object({{"name", "libicu"}, {"collator_version", collator_version()}})}});
}

Response refuse_restart(Context& context) {
  require_node_admin(context);
  throw Error("not_implemented", "Coppice does not restart itself. Settings take effect at once.");
}

}  // namespace

void require_node_admin(const Context& context) {
  context.user().require_server_admin();
  require_this_node(context);
}

void add_node_routes(Router& router) {
  router.add(Method::get, "/_node/{node}", Runs::on_loop, get_node);
  router.add(Method::get, "/_node/{node}/_stats", Runs::on_pool, get_stats);
  router.add(Method::get, "/_node/{node}/_stats/{names...}", Runs::on_pool, get_stats);
  router.add(Method::get, "/_node/{node}/_prometheus", Runs::on_pool, get_prometheus);
  router.add(Method::get, "/_node/{node}/_system", Runs::on_pool, get_system);
  router.add(Method::get, "/_node/{node}/_versions", Runs::on_pool, get_versions);
  router.add(Method::post, "/_node/{node}/_restart", Runs::on_loop, refuse_restart);
}

}  // namespace coppice::http
