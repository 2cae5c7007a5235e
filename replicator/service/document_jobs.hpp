#pragma once

#include <set>

#include "database/folder.hpp"
#include "replicator/service/jobs.hpp"
#include "support/background_queue.hpp"

namespace coppice::replication {

/// What `_scheduler/docs` says of one `_replicator` document.
struct DocumentStatus {
  std::string database;
  std::string id;
  /// Empty once it has finished.
  std::string job_id;
  std::optional<std::string> source;
  std::optional<std::string> target;
  /// "pending", "running", "crashing", "completed" or "failed".
  std::string state;
  /// Statistics, or `error`.
  Json info;
  unsigned error_count = 0;
  std::string start_time;
  std::string last_updated;
};

/// Keeps a job running for each unfinished document of the folder's `_replicator` databases, and writes each
/// one's end into it. Any thread may call any method.
class DocumentJobs {
 public:
  /// Both must outlive it.
  DocumentJobs(Folder& folder, Jobs& jobs);
  /// Leaves the jobs running, and their documents as they are.
  ~DocumentJobs();

  /// These first catch up with the documents, so they may wait for the disk. The list is in the order of ids.
  std::vector<DocumentStatus> list(std::string_view database);
  std::optional<DocumentStatus> find(std::string_view database, std::string_view id);
  void catch_up();

 private:
  struct Entry {
    Document document;
    int64_t started = 0;
    /// The job that it asks for, unless it has finished, and whether that is its own, on any node, or
    /// another's.
    std::string job_id;
    bool owns_job = false;
    /// Tells the word of its job's end from that of an earlier job's.
    uint64_t attempt = 0;
  };
  struct Followed {
    std::string instance;
    Sequence position = 0;
    uint64_t purge_seq = 0;
    std::map<std::string, Entry, std::less<>> entries;
  };

  void notice(const std::string& database, std::chrono::milliseconds delay = {});
  void add_unannounced(std::set<std::string>& names);
  void follow(const std::string& name);
  void read_changes(const std::string& name, const DocumentReader& reader, Followed& followed);
  void apply(const std::string& name, Followed& followed, Document document);
  void start(const std::string& database, Entry& entry);
  bool asks_for(const JobOrigin& origin, const std::string& job_id) const;
  void stop(Entry& entry);
  void resume_entry(const std::string& database, const std::string& id, uint64_t attempt, const JobInfo* job);
  void write_end(const std::string& database, Entry& entry, JsonView fields);
  DocumentStatus describe_entry(const std::string& database, const Entry& entry) const;

  Folder& folder_;
  Jobs& jobs_;

  std::mutex noticed_mutex_;
  std::set<std::string> noticed_;

  std::mutex mutex_;
  bool has_listed_databases_ = false;
  std::map<std::string, Followed, std::less<>> databases_;
  uint64_t attempts_ = 0;

  // Shared, since jobs that end after we do still post to it.
  std::shared_ptr<BackgroundQueue> queue_ = std::make_shared<BackgroundQueue>();
  Subscription subscription_;
};

}  // namespace coppice::replication
