#include "replicator/service/document_jobs.hpp"

#include "replicator/service/document_rules.hpp"
#include "support/dates.hpp"
#include "support/json_writer.hpp"
#include "support/log.hpp"

namespace coppice::replication {
namespace {

constexpr size_t documents_per_read = 100;
// For a document that found the server with too many jobs, or whose end could not be written.
constexpr std::chrono::seconds retry_delay{30};
// A cluster that could not be reached is mostly back once it has held an election.
constexpr std::chrono::seconds cluster_retry_delay{2};

std::chrono::seconds retry_delay_in(Folder& folder) {
  return folder.engine().cluster() != nullptr ? cluster_retry_delay : retry_delay;
}

JsonView body_of(const Document& document) { return JsonView::trusted(document.body); }

Json failure_fields(std::string_view reason) {
  return json_object({{"_replication_state", "failed"},
                      {"_replication_state_time", iso_date(current_time())},
                      {"_replication_state_reason", reason}});
}

Json statistics(const JobInfo& job) {
  std::string text;
  JsonWriter writer(text);
  job.write_statistics(writer.begin_object());
  writer.end_object();
  return Json::trusted(std::move(text));
}

Json completion_fields(const JobInfo& job) {
  const std::string stats =
      with_members(statistics(job), json_object({{"start_time", iso_date(job.started)}}));
  return json_object({{"_replication_state", "completed"},
                      {"_replication_state_time", iso_date(current_time())},
                      {"_replication_state_reason", nullptr},
                      {"_replication_stats", JsonView::trusted(stats)}});
}

void describe_end(JsonView body, DocumentStatus& status) {
  const JsonView stats = body["_replication_stats"];
  status.state = body["_replication_state"].string();
  status.last_updated = body["_replication_state_time"].string();
  status.start_time = stats["start_time"].exists() ? stats["start_time"].string() : status.last_updated;
  if (status.state == "failed") {
    status.info = json_object({{"error", body["_replication_state_reason"]}});
    status.error_count = 1;
  } else {
    status.info = Json::trusted(with_members(stats, json_object({{"start_time", nullptr}})));
  }
}

}  // namespace

DocumentJobs::DocumentJobs(Folder& folder, Jobs& jobs) : folder_(folder), jobs_(jobs) {
  subscription_ = folder.watch([this](const DatabaseIdentity& database, DatabaseEvent /*event*/) {
    if (is_replicator_database(database.name)) notice(database.name);
  });
  queue_->post([this] { catch_up(); });
}

DocumentJobs::~DocumentJobs() { queue_->stop(); }

std::vector<DocumentStatus> DocumentJobs::list(std::string_view database) {
  catch_up();
  const std::lock_guard lock(mutex_);
  std::vector<DocumentStatus> all;
  const auto followed = databases_.find(database);
  if (followed == databases_.end()) return all;
  for (const auto& [id, entry] : followed->second.entries)
    all.push_back(describe_entry(followed->first, entry));
  return all;
}

std::optional<DocumentStatus> DocumentJobs::find(std::string_view database, std::string_view id) {
  catch_up();
  const std::lock_guard lock(mutex_);
  const auto followed = databases_.find(database);
  if (followed == databases_.end()) return std::nullopt;
  const auto entry = followed->second.entries.find(id);
  if (entry == followed->second.entries.end()) return std::nullopt;
  return describe_entry(followed->first, entry->second);
}

void DocumentJobs::catch_up() {
  const std::lock_guard lock(mutex_);
  std::unique_lock noticed_lock(noticed_mutex_);
  std::set<std::string> names = std::exchange(noticed_, {});
  noticed_lock.unlock();
  if (folder_.engine().cluster() != nullptr) names.emplace(replicator_database);
  try {
    add_unannounced(names);
  } catch (const Error& error) {
    write_log(LogLevel::warning, concat("Could not look for replications: ", error.reason()));
    for (const std::string& name : names) notice(name, retry_delay_in(folder_));
    return;
  }
  for (const std::string& name : names) {
    try {
      follow(name);
    } catch (const Error& error) {
      write_log(LogLevel::warning, concat("Could not read the replications in ", name, ": ", error.reason()));
      if (error.name() == "service_unavailable") notice(name, retry_delay_in(folder_));
    }
  }
}

void DocumentJobs::add_unannounced(std::set<std::string>& names) {
  Engine& engine = folder_.engine();
  if (!has_listed_databases_) {
    engine.list({}, [&](const DatabaseIdentity& database) {
      if (is_replicator_database(database.name)) names.insert(database.name);
      return true;
    });
    has_listed_databases_ = true;
  }
  if (engine.cluster() == nullptr) return;
  // Word of another node's commit may still be on its way.
  for (const auto& [name, followed] : databases_) names.insert(name);
  engine.catch_up(std::vector<std::string_view>(names.begin(), names.end()));
}

void DocumentJobs::notice(const std::string& database, std::chrono::milliseconds delay) {
  const std::lock_guard lock(noticed_mutex_);
  if (noticed_.empty()) queue_->post([this] { catch_up(); }, delay);
  noticed_.insert(database);
}

void DocumentJobs::follow(const std::string& name) {
  const std::shared_ptr<DocumentStore> store = folder_.engine().find(name);
  Followed& followed = databases_[name];
  if (!store || store->identity().instance != followed.instance) {
    for (auto& [id, entry] : followed.entries) stop(entry);
    followed = {.instance = store ? store->identity().instance : ""};
  }
  if (store) return read_changes(name, store->read(), followed);
  databases_.erase(name);
}

void DocumentJobs::read_changes(const std::string& name, const DocumentReader& reader, Followed& followed) {
  if (std::exchange(followed.purge_seq, reader.state().purge_seq) != reader.state().purge_seq) {
    for (auto entry = followed.entries.begin(); entry != followed.entries.end();) {
      const std::string id = (entry++)->first;
      if (!reader.winner(id)) apply(name, followed, {.id = id, .deleted = true});
    }
  }
  while (!queue_->is_stopping()) {
    const std::vector<DocumentHead> heads = reader.changes(followed.position, documents_per_read);
    if (heads.empty()) return;
    for (Document& document : reader.load_winners(heads)) {
      if (!is_design_id(document.id)) apply(name, followed, std::move(document));
    }
    followed.position = heads.back().sequence;
  }
}

void DocumentJobs::apply(const std::string& name, Followed& followed, Document document) {
  const auto [position, is_new] = followed.entries.try_emplace(document.id);
  Entry& entry = position->second;
  const bool is_same = !is_new && !document.deleted && entry.document.body == document.body;
  entry.document = std::move(document);
  if (is_same) return;
  stop(entry);
  if (entry.document.deleted) {
    followed.entries.erase(position);
  } else if (!is_finished_document(body_of(entry.document))) {
    start(name, entry);
  }
}

void DocumentJobs::start(const std::string& database, Entry& entry) {
  const std::string& id = entry.document.id;
  const JsonView body = body_of(entry.document);
  const uint64_t attempt = entry.attempt = ++attempts_;
  entry.started = current_time();
  entry.owns_job = false;
  const auto done = [this, queue = queue_, database, id, attempt](const JobInfo& job) {
    queue->post([this, database, id, attempt, job] { resume_entry(database, id, attempt, &job); });
  };
  try {
    JobRequest request = jobs_.parse(body, folder_);
    Persistence& persistence = request.specification.persistence;
    if (persistence == Persistence::once) persistence = Persistence::until_complete;
    entry.job_id = request.id;
    JobOrigin origin{.database = database, .document_id = id};
    if (body["owner"].is_string()) origin.user = body["owner"].string();

    // Behind a job from `_replicate`, it waits its turn.
    const std::optional<JobOrigin> rival = jobs_.start(std::move(request), std::move(origin), done);
    entry.owns_job = !rival || (rival->database == database && rival->document_id == id);
    if (entry.owns_job || !asks_for(*rival, entry.job_id)) return;
    throw bad_request(concat("Replication `", entry.job_id, "` specified by document `", id,
                             "` already started, triggered by document `", rival->document_id, "` from db `",
                             rival->database, '`'));
  } catch (const Error& error) {
    if (error.name() != "service_unavailable")
      return write_end(database, entry, failure_fields(error.reason()));
    queue_->post([this, database, id, attempt] { resume_entry(database, id, attempt, nullptr); },
                 retry_delay_in(folder_));
  }
}

// Another node may still run the job of a document that has since changed or gone.
bool DocumentJobs::asks_for(const JobOrigin& origin, const std::string& job_id) const {
  const auto followed = databases_.find(origin.database);
  if (followed == databases_.end()) return false;
  const auto entry = followed->second.entries.find(origin.document_id);
  return entry != followed->second.entries.end() && entry->second.job_id == job_id;
}

void DocumentJobs::stop(Entry& entry) {
  // Its job may have just ended, and the id be another's.
  const std::optional<JobInfo> job = entry.owns_job ? jobs_.find(entry.job_id) : std::nullopt;
  if (job && job->origin.document_id == entry.document.id) jobs_.cancel(entry.job_id);
  entry.job_id.clear();
  entry.owns_job = false;
  entry.attempt = 0;
}

void DocumentJobs::resume_entry(const std::string& database, const std::string& id, uint64_t attempt,
                                const JobInfo* job) {
  catch_up();
  const std::lock_guard lock(mutex_);
  const auto followed = databases_.find(database);
  if (followed == databases_.end()) return;
  const auto found = followed->second.entries.find(id);
  if (found == followed->second.entries.end() || found->second.attempt != attempt) return;
  Entry& entry = found->second;
  if (job && entry.owns_job && job->status.activity == Activity::completed) {
    return write_end(database, entry, completion_fields(*job));
  }
  start(database, entry);
}

void DocumentJobs::write_end(const std::string& database, Entry& entry, JsonView fields) {
  Document ended = entry.document;
  ended.body = with_members(body_of(ended), fields);
  try {
    // Past the database's own rules: a validation function has no say over our record.
    const auto store = folder_.engine().find(database);
    const WriteResult result =
        store ? store->write({ended}, WriteMode::edit).front() : throw missing_database();
    if (result.error) throw Error(*result.error);
    ended.revs = {result.rev};
    stop(entry);
    entry.document = std::move(ended);
  } catch (const Error& error) {
    write_log(LogLevel::warning,
              concat("Could not record the end of `", ended.id, "` in ", database, ": ", error.reason()));
    queue_->post([this, database, id = ended.id,
                  attempt = entry.attempt] { resume_entry(database, id, attempt, nullptr); },
                 retry_delay_in(folder_));
  }
}

DocumentStatus DocumentJobs::describe_entry(const std::string& database, const Entry& entry) const {
  const JsonView body = body_of(entry.document);
  DocumentStatus status{.database = database,
                        .id = entry.document.id,
                        .job_id = entry.job_id,
                        .source = describe_endpoint(body["source"]),
                        .target = describe_endpoint(body["target"])};
  if (is_finished_document(body)) {
    describe_end(body, status);
    return status;
  }
  const std::optional<JobInfo> job = entry.owns_job ? jobs_.find_anywhere(entry.job_id) : std::nullopt;
  status.start_time = iso_date(entry.started);
  status.last_updated = iso_date(job ? job->updated : entry.started);
  status.state = !entry.owns_job ? "pending" : job && job->status.error ? "crashing" : "running";
  if (!job) return status;
  status.error_count = job->status.error_count;
  status.info = job->status.error ? json_object({{"error", explain(*job->status.error)}}) : statistics(*job);
  return status;
}

}  // namespace coppice::replication
