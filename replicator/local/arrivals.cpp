#include "replicator/local/arrivals.hpp"

#include <unordered_map>

#include "database/folder.hpp"
#include "replicator/tuning.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

constexpr size_t epoch_bytes = 10;
// As many as a std::string holds without allocating.
constexpr size_t arrival_digest_bytes = 15;

// One for the process, since the feed and the writer may belong to different requests or replications.
struct Registry {
  std::mutex mutex;
  std::unordered_map<std::string, std::weak_ptr<Arrivals>> by_key;
};

Registry& registry() {
  static Registry instance;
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
  std::string key = key_of(database, peer_epoch);
  const std::lock_guard lock(registry().mutex);
  std::weak_ptr<Arrivals>& entry = registry().by_key[key];
  std::shared_ptr<Arrivals> arrivals = entry.lock();
  if (!arrivals) entry = arrivals = std::make_shared<Arrivals>(std::move(key));
  return arrivals;
}

std::shared_ptr<Arrivals> Arrivals::find(const Database& database, std::string_view peer_epoch) {
  const std::string key = key_of(database, peer_epoch);
  const std::lock_guard lock(registry().mutex);
  const auto entry = registry().by_key.find(key);
  return entry == registry().by_key.end() ? nullptr : entry->second.lock();
}

Arrivals::~Arrivals() {
  const std::lock_guard lock(registry().mutex);
  const auto entry = registry().by_key.find(key_);
  if (entry != registry().by_key.end() && entry->second.expired()) registry().by_key.erase(entry);
}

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
