#include "replicator/service/jobs.hpp"

#include <algorithm>

#include "replicator/service/cluster_jobs.hpp"
#include "support/dates.hpp"
#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

// Each live job keeps a connection or two open.
constexpr size_t most_jobs = 10'000;
// CouchDB's default.
constexpr size_t most_events = 20;

JsonView sequence_or_zero(const Json& sequence) {
  return sequence.exists() ? sequence.view() : JsonView::trusted("0");
}

void add_event(JobInfo& job, std::string_view type, std::string reason = {}) {
  job.history.push_front({std::string(type), job.updated, std::move(reason)});
  if (job.history.size() > most_events) job.history.pop_back();
}

JobInfo describe_job(const JobRequest& request, JobOrigin origin) {
  const Specification& specification = request.specification;
  JobInfo job{.id = request.id,
              .source = describe(specification.source),
              .target = describe(specification.target),
              .origin = std::move(origin),
              .continuous = is_live(specification.persistence),
              .use_checkpoints = specification.use_checkpoints,
              .by_document_ids = specification.selection.doc_ids.exists(),
              .checkpoint_interval = specification.tuning.checkpoint_interval};
  job.started = job.updated = current_time();
  add_event(job, "added");
  add_event(job, "started");
  return job;
}

}  // namespace

void JobInfo::write_statistics(JsonWriter& writer) const {
  if (reported_statistics.exists()) {
    for (const JsonMember& member : reported_statistics.view().members()) writer.field(member);
    return;
  }
  const Counters& counters = status.counters;
  writer.field("revisions_checked", counters.missing_checked)
      .field("missing_revisions_found", counters.missing_found);
  writer.field("docs_read", counters.docs_read).field("docs_written", counters.docs_written);
  writer.field("changes_pending", status.pending ? to_json(*status.pending) : Json());
  writer.field("doc_write_failures", counters.doc_write_failures);
  writer.field("bulk_get_docs", counters.bulk_get_docs)
      .field("bulk_get_attempts", counters.bulk_get_attempts);
  writer.field("checkpointed_source_seq", sequence_or_zero(status.checkpointed_seq));
  writer.field("source_seq", sequence_or_zero(status.read_seq))
      .field("through_seq", sequence_or_zero(status.through_seq));
  if (counters.docs_purged > 0) writer.field("docs_purged", counters.docs_purged);
  write_refused(writer);
}

void JobInfo::write_refused(JsonWriter& writer) const {
  if (!status.refused || status.refused->empty()) return;
  writer.field("refused", status.refused->rows());
  if (status.refused->unlisted() > 0) writer.field("refused_unlisted", status.refused->unlisted());
}

std::string explain(const Error& error) { return concat(error.name(), ": ", error.reason()); }

Jobs::Jobs(ReadSetting setting, Cluster* cluster)
    : setting_(std::move(setting)),
      cluster_(cluster != nullptr ? std::make_unique<ClusterJobs>(*cluster, *this) : nullptr) {}

Jobs::~Jobs() {
  if (cluster_) cluster_->stop();
}

std::optional<JobOrigin> Jobs::start(JobRequest request, JobOrigin origin, Done done) {
  if (cluster_ && request.specification.persistence != Persistence::once) {
    if (auto rival = cluster_->claim(describe_job(request, origin), done)) return rival;
  }
  const std::lock_guard lock(mutex_);
  if (const auto running = jobs_.find(request.id); running != jobs_.end()) {
    if (done) running->second->waiters.push_back(std::move(done));
    return running->second->info.origin;
  }
  if (jobs_.size() >= most_jobs)
    throw Error("service_unavailable", concat("At most ", most_jobs, " replications run at once."));

  const auto job = std::make_shared<Job>(Job{describe_job(request, std::move(origin))});
  if (done) job->waiters.push_back(std::move(done));
  job->replication = replicator_.start(
      std::move(request.specification),
      {.on_progress = [this, job](const Progress& progress) { on_progress(job, progress); }});
  jobs_.emplace(request.id, job);
  return std::nullopt;
}

bool Jobs::cancel(std::string_view id) {
  const std::lock_guard lock(mutex_);
  const auto found = jobs_.find(id);
  if (found == jobs_.end()) return false;
  if (const auto replication = found->second->replication.lock()) replication->stop();
  jobs_.erase(found);
  return true;
}

bool Jobs::retry_refused(std::string_view id) {
  const std::lock_guard lock(mutex_);
  const auto found = jobs_.find(id);
  if (found == jobs_.end()) return false;
  if (const auto replication = found->second->replication.lock()) replication->retry_refused();
  return true;
}

std::optional<JobInfo> Jobs::find(std::string_view id) const {
  const std::lock_guard lock(mutex_);
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? std::nullopt : std::optional(found->second->info);
}

std::vector<JobInfo> Jobs::list() const {
  const std::lock_guard lock(mutex_);
  std::vector<JobInfo> all;
  for (const auto& [id, job] : jobs_) all.push_back(job->info);
  return all;
}

bool Jobs::cancel_anywhere(std::string_view id) {
  // The claim goes at once, or another node would take the job for running when asked to start it again.
  const bool was_claimed = cluster_ && cluster_->revoke(id);
  return cancel(id) || was_claimed;
}

bool Jobs::retry_refused_anywhere(std::string_view id) {
  return retry_refused(id) || (cluster_ && cluster_->retry_refused(id));
}

std::optional<JobInfo> Jobs::find_anywhere(std::string_view id) const {
  std::optional<JobInfo> job = find(id);
  return job || !cluster_ ? job : cluster_->find(id);
}

std::vector<JobInfo> Jobs::list_everywhere() const {
  std::vector<JobInfo> all = list();
  if (!cluster_) return all;
  for (JobInfo& job : cluster_->list()) all.push_back(std::move(job));
  std::sort(all.begin(), all.end(),
            [](const JobInfo& left, const JobInfo& right) { return left.id < right.id; });
  return all;
}

void Jobs::on_progress(const std::shared_ptr<Job>& job, const Progress& progress) {
  std::unique_lock lock(mutex_);
  JobInfo& info = job->info;
  const Status& status = progress.directions.front();
  info.updated = current_time();
  if (status.error && status.error_count != info.status.error_count)
    add_event(info, "crashed", explain(*status.error));
  if (!status.error && info.status.error) add_event(info, "started");
  info.status = status;
  if (!progress.finished) return;

  // If it was cancelled, its id may be another's by now.
  if (const auto listed = jobs_.find(info.id); listed != jobs_.end() && listed->second == job)
    jobs_.erase(listed);
  lock.unlock();
  for (const Done& done : std::exchange(job->waiters, {})) done(info);
}

}  // namespace coppice::replication
