#pragma once

#include "replicator/service/document_jobs.hpp"
#include "replicator/service/document_rules.hpp"

namespace coppice::replication {

/// Replication as a server's service: the jobs that were asked for, and those of its `_replicator` databases.
/// Destroying it stops each at a checkpoint. The folder must outlive it.
class Scheduler {
 public:
  Scheduler(Folder& folder, ReadSetting setting)
      : jobs_(std::move(setting), folder.engine().cluster()), documents_(folder, jobs_) {
    folder.set_replicator_rules(make_document_rules());
  }

  Jobs& jobs() { return jobs_; }
  DocumentJobs& documents() { return documents_; }

 private:
  Jobs jobs_;
  DocumentJobs documents_;
};

}  // namespace coppice::replication
