#include "replicator/local/rights.hpp"

#include "database/read_filter.hpp"
#include "engine/access/access_gate.hpp"
#include "replicator/protocol/refused_list.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

constexpr size_t rights_bytes = 8;

/// The documents that the access function refused the user, and would no longer.
std::vector<std::string_view> handed_over(const Database& database, std::span<const Refusal> refusals) {
  std::vector<std::string_view> ids;
  for (const Refusal& refusal : refusals) {
    if (refusal.error.reason() == no_write_access().reason()) ids.emplace_back(refusal.id);
  }
  if (ids.empty()) return ids;
  const std::vector<bool> writable = ReadFilter(database).may_write(database.store().read(), ids);
  std::vector<std::string_view> handed;
  for (size_t index = 0; index < ids.size(); ++index) {
    if (writable[index]) handed.push_back(ids[index]);
  }
  return handed;
}

}  // namespace

std::string rights_of(const Database& database, JsonView checkpoint) {
  const std::vector<Refusal> refusals = RefusedList::of(checkpoint).rows();
  const std::string all = concat(database.user_context().text(), database.store().state().rules_version,
                                 to_json(handed_over(database, refusals)).text());
  return to_hex(digest(DigestKind::sha256, all).substr(0, rights_bytes));
}

}  // namespace coppice::replication
