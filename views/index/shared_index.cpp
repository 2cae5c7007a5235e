// What an Index does when other nodes update it too. A claim keeps them from doing the same work, and
// IndexStorage::write_step from doing harm if they do.
#include <algorithm>
#include <thread>

#include "engine/cluster.hpp"
#include "support/text.hpp"
#include "views/index/index.hpp"
#include "views/index/tuning.hpp"

namespace coppice {

void Index::refresh(const DocumentStore& database, const IndexDefinition& definition, Freshness freshness) {
  if (resources_.cluster == nullptr) return;
  const auto asked_at = std::chrono::steady_clock::now();
  const std::lock_guard one_at_a_time(refresh_mutex_);
  // A query that needs a later state than this goes on to update, which looks.
  if (const std::lock_guard lock(mutex_);
      freshness == Freshness::current && asked_at - shown_at_ < index_tuning::shared_state_lifetime)
    return;
  // An update that is under way keeps it fresh.
  if (const std::unique_lock updating(update_mutex_, std::try_to_lock); updating)
    reload(database, definition);
}

void Index::reload(const DocumentStore& database, const IndexDefinition& definition) {
  const std::shared_ptr<const IndexState> before = state();
  load(database, definition);
  if (state()->encode() != before->encode()) resources_.watchers.notify(name_, {});
}

void Index::update_shared(const DocumentStore& database, const IndexDefinition& definition,
                          const DatabaseState& wanted) {
  for (auto pause = index_tuning::first_pause_for_other_node; !covers(wanted);) {
    if (run_shared_pass(database, definition, wanted, Urgency::awaited)) continue;
    if (resources_.stopping) throw Error("service_unavailable", "The database is being closed.");
    std::this_thread::sleep_for(pause);
    pause = std::min(2 * pause, index_tuning::longest_pause_for_other_node);
  }
}

bool Index::run_shared_pass(const DocumentStore& database, const IndexDefinition& definition,
                            const DatabaseState& wanted, Urgency urgency) {
  reload(database, definition);
  if (covers(wanted)) return true;
  const std::unique_ptr<Claim> claim =
      resources_.cluster->claim(concat("index/", name_.space, '/', name_.signature), {});
  if (!claim) return false;
  // The node that had the claim may have committed since.
  reload(database, definition);
  try {
    run_pass(database, definition, urgency);
    return true;
  } catch (const Error& error) {
    if (error.name() != index_overtaken().name()) throw;
    return false;
  }
}

}  // namespace coppice
