#include "replicator/local/arrivals.hpp"

#include "database/folder.hpp"
#include "replicator/tuning.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/json_writer.hpp"
#include "support/shared_by_key.hpp"

namespace coppice::replication {
namespace {

constexpr size_t epoch_bytes = 10;
// As many as a std::string holds without allocating.
constexpr size_t arrival_digest_bytes = 15;

// One for the process, since the feed and the writer may belong to different requests or replications.
SharedByKey<Arrivals>& registry() {
  static SharedByKey<Arrivals> instance;
  return instance;
}

std::string key_of(const Database& database, std::string_view peer_epoch) {
  return concat(epoch_of(database), to_json(peer_epoch).text(), database.user().name.value_or(""));
}

std::string digest_of(std::string_view id, const RevId& rev) {
  thread_local Hasher hasher(DigestKind::sha256);
  hasher.update(to_json(rev).text()).update(id);
  return std::string(hasher.finish().substr(0, arrival_digest_bytes));
}

}  // namespace

std::string epoch_of(const Database& database) {
  const std::string both = database.folder().engine().opening_id() + database.store().identity().instance;
  return to_hex(digest(DigestKind::sha256, both).substr(0, epoch_bytes));
}

std::shared_ptr<Arrivals> Arrivals::open(const Database& database, std::string_view peer_epoch) {
  const std::string key = key_of(database, peer_epoch);
  return registry().find_or_make(key, key);
}

std::shared_ptr<Arrivals> Arrivals::find(const Database& database, std::string_view peer_epoch) {
  return registry().find(key_of(database, peer_epoch));
}

Arrivals::~Arrivals() { registry().forget_if_gone(key_); }

void Arrivals::note(std::string_view id, const RevId& rev) {
  const std::lock_guard lock(mutex_);
  // Those that were refused or already held never reach the feed, and would stay for ever.
  if (digests_.size() >= limits::remembered_arrivals) digests_.clear();
  digests_.insert(digest_of(id, rev));
}

bool Arrivals::take(std::string_view id, const RevId& rev) {
  const std::lock_guard lock(mutex_);
  return !digests_.empty() && digests_.erase(digest_of(id, rev)) > 0;
}

}  // namespace coppice::replication
