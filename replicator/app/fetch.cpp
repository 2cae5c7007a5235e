#include "replicator/app/fetch.hpp"

#include <algorithm>

#include "support/json_writer.hpp"

namespace coppice::replication {

Specification fetch_specification(Specification pull, const std::vector<std::string>& ids) {
  pull.selection = {.doc_ids = to_json(ids)};
  pull.persistence = Persistence::once;
  pull.both_ways = pull.create = pull.use_checkpoints = false;
  pull.custody = Custody::record;
  return pull;
}

std::vector<Refusal> not_fetched(const Database& database, const std::vector<std::string>& ids,
                                 const Status& status) {
  const std::vector<Refusal> refused = status.refused ? status.refused->rows() : std::vector<Refusal>();
  const auto heads = database.store().read().heads(std::vector<std::string_view>(ids.begin(), ids.end()));
  std::vector<Refusal> failures;
  for (size_t index = 0; index < ids.size(); ++index) {
    const auto refusal = std::find_if(refused.begin(), refused.end(),
                                      [&](const Refusal& row) { return row.id == ids[index]; });
    if (refusal != refused.end()) {
      failures.push_back(*refusal);
    } else if (!heads[index] || heads[index]->winner().deleted) {
      failures.push_back({ids[index], {}, not_found(heads[index] ? "deleted" : "missing")});
    }
  }
  return failures;
}

}  // namespace coppice::replication
