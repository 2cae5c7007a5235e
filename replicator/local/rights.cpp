#include "replicator/local/rights.hpp"

#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/text.hpp"

namespace coppice::replication {
namespace {

constexpr size_t rights_bytes = 8;

}  // namespace

std::string rights_of(const Database& database, JsonView /*checkpoint*/) {
  const std::string all = concat(database.user_context().text(), database.store().state().rules_version);
  return to_hex(digest(DigestKind::sha256, all).substr(0, rights_bytes));
}

}  // namespace coppice::replication
