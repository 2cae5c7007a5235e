#include "http/routes.hpp"
#include "replicator/service/scheduler.hpp"

namespace coppice::http {
namespace {

using replication::Activity;
using replication::JobInfo;

Json completion_reply(const JobInfo& job) {
  const JsonView summary = job.status.summary;
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("ok", true);
  job.write_refused(writer);
  if (job.status.counters.docs_purged > 0) writer.field("docs_purged", job.status.counters.docs_purged);
  if (!job.use_checkpoints) {
    writer.field("use_checkpoints", false).end_object();
    return Json::trusted(std::move(text));
  }

  // With no changes CouchDB gives the last run's checkpoint, if there was one.
  const bool no_changes = job.status.counters.missing_checked == 0;
  std::vector<JsonView> history;
  for (const JsonView entry : summary["history"].elements()) history.push_back(entry);
  if (no_changes) {
    writer.field("no_changes", true);
    history.erase(history.begin());
  }
  if (!history.empty()) {
    writer.field("session_id", history.front()["session_id"])
        .field("source_last_seq", summary["source_last_seq"]);
    writer.field("replication_id_version", summary["replication_id_version"]);
    for (const auto* name : {"start_time", "end_time", "docs_read", "docs_written", "doc_write_failures"}) {
      if (job.by_document_ids) writer.field(name, history.front()[name]);
    }
    writer.field("history", history);
  }
  writer.end_object();
  return Json::trusted(std::move(text));
}

Response reply_to_job(const JobInfo& job) {
  if (job.status.activity == Activity::completed) return Response::json(Status::ok, completion_reply(job));
  if (job.status.activity == Activity::failed) return Response::error(*job.status.error);
  return Response::error(
      Error("service_unavailable", "The replication was cancelled, or the server is stopping."));
}

// POST /_replicate
Response replicate(Context& context) {
  context.user().require_server_admin();
  context.request().require_content_type();
  const Json body = context.request().json_object();
  replication::Jobs& jobs = context.services().scheduler.jobs();
  if (replication::boolean_member(body, "cancel")) {
    const std::string id = replication::job_to_cancel(body, context.folder());
    if (!jobs.cancel_anywhere(id)) throw not_found("missing");
    return Response::json(Status::ok, {{"ok", true}, {"_local_id", id}});
  }

  auto request = jobs.parse(body, context.folder());
  const replication::JobOrigin origin{.user = context.user().name};
  if (replication::is_live(request.specification.persistence)) {
    const std::string id = request.id;
    jobs.start(std::move(request), origin, {});
    return Response::json(Status::accepted, {{"ok", true}, {"_local_id", id}});
  }
  jobs.start(std::move(request), origin, [complete = context.defer()](const JobInfo& job) {
    complete([job](Context& /*context*/) { return reply_to_job(job); });
  });
  return Response::deferred();
}

}  // namespace

void add_replicate_routes(Router& router) {
  router.add(Method::post, "/_replicate", Runs::on_pool, replicate);
}

}  // namespace coppice::http
