#include "views/index/update_queue.hpp"

#include <utility>

namespace coppice {

void UpdateQueue::request(std::shared_ptr<const DocumentStore> database, IndexDefinitionPtr definition,
                          IndexSet::Updated done) {
  std::unique_lock lock(mutex_);
  const auto [place, is_new] = next_rounds_.try_emplace({database->identity().space, definition->signature});
  Round& round = place->second;
  if (done && round.waiting.size() >= index_tuning::max_waiting_queries) {
    throw Error("service_unavailable", "Too many queries are waiting for this index. Try again shortly.");
  }
  round.is_wanted = true;
  if (done) round.waiting.push_back(std::move(done));
  lock.unlock();
  if (!is_new) return;
  threads_.post([this, database = std::move(database), definition = std::move(definition)] {
    run_round(database, definition);
  });
}

size_t UpdateQueue::waiting(const IndexName& name) {
  const std::lock_guard lock(mutex_);
  const auto place = next_rounds_.find(name);
  return place == next_rounds_.end() ? 0 : place->second.ahead + place->second.waiting.size();
}

void UpdateQueue::run_round(const std::shared_ptr<const DocumentStore>& database,
                            const IndexDefinitionPtr& definition) {
  const IndexName name{database->identity().space, definition->signature};
  std::unique_lock lock(mutex_);
  const Round round = std::exchange(next_rounds_.at(name), {});
  next_rounds_.at(name).ahead = round.waiting.size();
  lock.unlock();

  std::optional<Error> failure;
  try {
    update_(*database, *definition);
  } catch (...) {
    failure = current_error();
  }
  lock.lock();
  next_rounds_.at(name).ahead = 0;
  lock.unlock();
  for (const IndexSet::Updated& done : round.waiting) done(failure);

  lock.lock();
  // Posted anew, so that an index that is never quiet takes turns with the others.
  if (next_rounds_.at(name).is_wanted) {
    threads_.post([this, database, definition] { run_round(database, definition); });
  } else {
    next_rounds_.erase(name);
  }
}

}  // namespace coppice
