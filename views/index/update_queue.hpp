#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "support/thread_pool.hpp"
#include "views/index/index_set.hpp"
#include "views/index/index_storage.hpp"
#include "views/index/tuning.hpp"

namespace coppice {

/// Updates indexes for callers that do not want to wait. However many want one index, it takes one thread.
/// Any thread may call any method.
class UpdateQueue {
 public:
  using Update = std::function<void(const DocumentStore&, const IndexDefinition&)>;

  explicit UpdateQueue(Update update) : update_(std::move(update)) {}

  /// See IndexSet::update_async. `done` may be null.
  void request(std::shared_ptr<const DocumentStore> database, IndexDefinitionPtr definition,
               IndexSet::Updated done);
  /// The callers that wait for an index.
  size_t waiting(const IndexName& name);

 private:
  /// The requests that have come since the index's running update began.
  struct Round {
    bool is_wanted = false;
    std::vector<IndexSet::Updated> waiting;
    /// How many wait for the running update.
    size_t ahead = 0;
  };

  void run_round(const std::shared_ptr<const DocumentStore>& database, const IndexDefinitionPtr& definition);

  const Update update_;
  std::mutex mutex_;
  /// One for each index that has an update running or queued.
  std::map<IndexName, Round> next_rounds_;
  ThreadPool threads_{index_tuning::max_updating_threads};
};

}  // namespace coppice
