#include "http/routes/scheduler.hpp"

#include <algorithm>

#include "http/routes.hpp"
#include "replicator/service/scheduler.hpp"
#include "support/dates.hpp"

namespace coppice::http {
namespace {

using replication::DocumentStatus;
using replication::JobInfo;

constexpr size_t default_limit = 100;
constexpr std::string_view document_states = "initializing,error,running,pending,crashing,completed,failed";

replication::Scheduler& scheduler_of(const Context& context) {
  context.user().require_server_admin();
  return context.services().scheduler;
}

Json text_or_null(std::string_view text) { return text.empty() ? Json() : to_json(text); }

/// Clients expect an Erlang process id.
std::string process_id(const JobInfo& job) {
  return concat("<0.", std::hash<std::string>()(job.id) % 1'000'000, ".0>");
}

void write_identity(JsonWriter& writer, const JobInfo& job) {
  writer.field("node", node_name).field("pid", process_id(job));
  writer.field("database", text_or_null(job.origin.database))
      .field("doc_id", text_or_null(job.origin.document_id));
  writer.field("source", job.source)
      .field("target", job.target)
      .field("user", text_or_null(job.origin.user.value_or("")));
}

void write_item(JsonWriter& writer, const JobInfo& job) {
  writer.begin_object().field("id", job.id);
  write_identity(writer, job);
  writer.key("info").begin_object();
  if (job.status.error) {
    writer.field("error", replication::explain(*job.status.error));
  } else {
    job.write_statistics(writer);
  }
  writer.end_object().key("history").begin_array();
  for (const replication::JobEvent& event : job.history) {
    writer.begin_object().field("timestamp", iso_date(event.time)).field("type", event.type);
    if (!event.reason.empty()) writer.field("reason", event.reason);
    writer.end_object();
  }
  writer.end_array().field("start_time", iso_date(job.started)).end_object();
}

void write_item(JsonWriter& writer, const DocumentStatus& document) {
  writer.begin_object().field("database", document.database).field("doc_id", document.id);
  writer.field("id", text_or_null(document.job_id));
  writer.field("source", text_or_null(document.source.value_or("")))
      .field("target", text_or_null(document.target.value_or("")));
  writer.field("state", document.state)
      .field("info", document.info)
      .field("error_count", document.error_count);
  writer.field("start_time", document.start_time).field("last_updated", document.last_updated);
  if (!document.job_id.empty())
    writer.field("node", node_name).field("source_proxy", nullptr).field("target_proxy", nullptr);
  writer.end_object();
}

template <class Item>
Response page_of(const Request& request, std::string_view name, const std::vector<Item>& items) {
  const size_t skip = std::min(request.count("skip", 0), items.size());
  const size_t count = std::min(request.count("limit", default_limit), items.size() - skip);
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("total_rows", items.size()).field("offset", skip).key(name).begin_array();
  for (const Item& item : std::span(items).subspan(skip, count)) write_item(writer, item);
  writer.end_array().end_object();
  return Response::json(Status::ok, std::move(text));
}

template <class Item>
Response one_of(const std::optional<Item>& item) {
  if (!item) throw not_found("missing");
  std::string text;
  JsonWriter writer(text);
  write_item(writer, *item);
  return Response::json(Status::ok, std::move(text));
}

void keep_wanted_states(const Request& request, std::vector<DocumentStatus>& documents) {
  const std::string parameter = to_lower(request.query("states").value_or(""));
  if (parameter.empty()) return;
  const auto has = [](const auto& states, std::string_view state) {
    return std::find(states.begin(), states.end(), state) != states.end();
  };
  const std::vector<std::string_view> wanted = split(parameter, ',');
  for (const std::string_view state : wanted) {
    if (has(split(document_states, ','), state)) continue;
    throw Error("query_parse_error",
                concat("Unknown states [", state, "]. Choose from: [", document_states, ']'));
  }
  std::erase_if(documents, [&](const DocumentStatus& document) { return !has(wanted, document.state); });
}

Response list_jobs(Context& context) {
  replication::Scheduler& scheduler = scheduler_of(context);
  scheduler.documents().catch_up();
  return page_of(context.request(), "jobs", scheduler.jobs().list_everywhere());
}

Response get_job(Context& context) {
  return one_of(scheduler_of(context).jobs().find_anywhere(context.param("id")));
}

Response retry_job(Context& context) {
  replication::Jobs& jobs = scheduler_of(context).jobs();
  context.request().require_content_type();
  if (!jobs.retry_refused_anywhere(context.param("id"))) throw not_found("missing");
  return Response::ok(Status::accepted);
}

// The path is a database's name, whose slashes need not be escaped, and then perhaps a document's id.
Response get_documents(Context& context) {
  replication::DocumentJobs& documents = scheduler_of(context).documents();
  std::string database;
  std::optional<std::string> id;
  for (const std::string_view segment : context.request().path().subspan(2)) {
    if (is_replicator_database(database)) {
      id = id ? concat(*id, '/', segment) : std::string(segment);
    } else {
      database += concat(database.empty() ? "" : "/", segment);
    }
  }
  if (database.empty()) database = replicator_database;
  if (!is_replicator_database(database) || !context.folder().find(database)) throw missing_database();
  if (id) return one_of(documents.find(database, *id));
  std::vector<DocumentStatus> all = documents.list(database);
  keep_wanted_states(context.request(), all);
  return page_of(context.request(), "docs", all);
}

}  // namespace

void write_replication_tasks(JsonWriter& writer, Services& services) {
  for (const JobInfo& job : services.scheduler.jobs().list_everywhere()) {
    const bool is_copying = job.status.activity == replication::Activity::copying;
    writer.begin_object().field("type", "replication").field("replication_id", job.id);
    write_identity(writer, job);
    writer.field("process_status", is_copying ? "running" : "waiting").field("continuous", job.continuous);
    writer.field("checkpoint_interval", job.checkpoint_interval);
    job.write_statistics(writer);
    writer.field("started_on", job.started).field("updated_on", job.updated).end_object();
  }
}

void add_scheduler_routes(Router& router) {
  router.add(Method::get, "/_scheduler/jobs", Runs::on_pool, list_jobs);
  router.add(Method::get, "/_scheduler/jobs/{id}", Runs::on_pool, get_job);
  router.add(Method::post, "/_scheduler/jobs/{id}/_retry", Runs::on_pool, retry_job);
  router.add(Method::get, "/_scheduler/docs", Runs::on_pool, get_documents);
  router.add(Method::get, "/_scheduler/docs/{path...}", Runs::on_pool, get_documents);
}

}  // namespace coppice::http
