#include "replicator/service/cluster_jobs.hpp"

#include <algorithm>

#include "support/json_writer.hpp"
#include "support/log.hpp"

namespace coppice::replication {
namespace {

constexpr std::string_view claim_prefix = "job/";
constexpr std::chrono::milliseconds tending_interval{500};
/// A claim outlasts its job by this much, so that the end is in its document before another node looks.
constexpr std::chrono::seconds lingering_time{1};
/// A node writes about one note in this time, however many jobs it has.
constexpr std::chrono::milliseconds time_per_note{20};

std::string note_of(const JobInfo& job) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("id", job.id).field("source", job.source).field("target", job.target);
  if (job.origin.user) writer.field("user", *job.origin.user);
  writer.field("database", job.origin.database).field("document", job.origin.document_id);
  writer.field("continuous", job.continuous).field("interval", job.checkpoint_interval);
  writer.field("started", job.started).field("updated", job.updated);
  writer.field("copying", job.status.activity == Activity::copying).field("errors", job.status.error_count);
  if (job.status.error)
    writer.field("error", job.status.error->name()).field("reason", job.status.error->reason());
  job.write_statistics(writer.key("statistics").begin_object());
  writer.end_object().key("history").begin_array();
  for (const JobEvent& event : job.history)
    writer.value(json_object({{"type", event.type}, {"time", event.time}, {"reason", event.reason}}));
  writer.end_array().end_object();
  return text;
}

JobInfo job_in(std::string_view text) {
  const Json note = Json::parse(text);
  const auto number = [](JsonView value) { return value.integer().value_or(0); };
  JobInfo job{.id = note["id"].string(),
              .source = note["source"].string(),
              .target = note["target"].string(),
              .origin = {.database = note["database"].string(), .document_id = note["document"].string()},
              .continuous = note["continuous"].is_true()};
  if (note["user"].exists()) job.origin.user = note["user"].string();
  job.checkpoint_interval = number(note["interval"]);
  job.started = number(note["started"]);
  job.updated = number(note["updated"]);
  job.status.activity = note["copying"].is_true() ? Activity::copying : Activity::idle;
  job.status.error_count = static_cast<unsigned>(number(note["errors"]));
  if (note["error"].exists()) job.status.error.emplace(note["error"].string(), note["reason"].string());
  job.reported_statistics = Json(note["statistics"]);
  for (const JsonView event : note["history"].elements())
    job.history.push_back({event["type"].string(), number(event["time"]), event["reason"].string()});
  return job;
}

}  // namespace

std::optional<JobOrigin> ClusterJobs::claim(const JobInfo& job, const Jobs::Done& done) {
  const std::lock_guard lock(mutex_);
  tend_soon();
  // The other node may let go between the two questions.
  for (;;) {
    if (Held held; take(job, held)) {
      held_[job.id] = std::move(held);
      return std::nullopt;
    }
    if (const std::optional<JobInfo> rival = find(job.id)) {
      if (done) waiters_.push_back({*rival, done});
      return rival->origin;
    }
  }
}

bool ClusterJobs::take(const JobInfo& job, Held& held) {
  std::string note = note_of(job);
  std::unique_ptr<Claim> claim = cluster_.claim(concat(claim_prefix, job.id), note);
  if (!claim) return false;
  held = {std::move(claim), std::move(note), Clock::now(), Clock::now()};
  return true;
}

std::vector<JobInfo> ClusterJobs::elsewhere(std::string_view id_prefix) {
  std::vector<JobInfo> jobs;
  for (const auto& [name, claimed] : cluster_.claims(concat(claim_prefix, id_prefix))) {
    if (!claimed.by_this_node) jobs.push_back(job_in(claimed.note));
  }
  return jobs;
}

std::optional<JobInfo> ClusterJobs::find(std::string_view id) {
  std::vector<JobInfo> jobs = elsewhere(id);
  if (jobs.empty() || jobs.front().id != id) return std::nullopt;
  return std::move(jobs.front());
}

bool ClusterJobs::revoke(std::string_view id) { return cluster_.revoke(concat(claim_prefix, id)); }

bool ClusterJobs::retry_refused(std::string_view id) { return cluster_.prompt(concat(claim_prefix, id)); }

void ClusterJobs::tend_soon() {
  if (!std::exchange(will_tend_, true)) queue_.post([this] { tend(); }, tending_interval);
}

void ClusterJobs::tend() {
  std::unique_lock lock(mutex_);
  std::vector<Waiter> ready;
  try {
    stop_lapsed();
    const Claims claims = cluster_.claims(claim_prefix);
    const auto is_running = [&](const Waiter& waiter) {
      return claims.contains(concat(claim_prefix, waiter.job.id));
    };
    const auto first_ready = std::stable_partition(waiters_.begin(), waiters_.end(), is_running);
    std::move(first_ready, waiters_.end(), std::back_inserter(ready));
    waiters_.erase(first_ready, waiters_.end());
    for (auto entry = held_.begin(); entry != held_.end();)
      entry = tend_claim(entry->first, entry->second, claims) ? std::next(entry) : held_.erase(entry);
  } catch (const Error& error) {
    write_log(LogLevel::debug,
              concat("The replications of other nodes will be looked at again: ", error.what()));
  }
  will_tend_ = false;
  if (!held_.empty() || !waiters_.empty()) tend_soon();
  lock.unlock();
  for (const Waiter& waiter : ready) waiter.done(waiter.job);
}

// Another node is about to start these. Only this one knows of a job from `_replicate`, so that goes on.
void ClusterJobs::stop_lapsed() {
  for (const auto& [id, held] : held_) {
    const std::optional<JobInfo> job = held.claim->is_held() ? std::nullopt : jobs_.find(id);
    if (job && !job->origin.database.empty()) jobs_.cancel(id);
  }
}

bool ClusterJobs::tend_claim(const std::string& id, Held& held, const Claims& claims) {
  const std::optional<JobInfo> job = jobs_.find(id);
  const Clock::time_point now = Clock::now();
  if (!job) return now - held.needed_at < lingering_time;
  held.needed_at = now;

  const auto claimed = claims.find(concat(claim_prefix, id));
  if (claimed == claims.end() || !claimed->second.by_this_node) {
    const bool was_revoked = held.claim->is_held();
    if (!was_revoked && take(*job, held)) return true;
    jobs_.cancel(id);
    return false;
  }
  if (std::exchange(held.prompts, claimed->second.prompts) != claimed->second.prompts)
    jobs_.retry_refused(id);
  if (std::string note = note_of(*job);
      note != held.note && now - held.described_at > time_per_note * held_.size()) {
    held.claim->describe(note);
    held.note = std::move(note);
    held.described_at = now;
  }
  return true;
}

}  // namespace coppice::replication
