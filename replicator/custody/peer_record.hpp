#pragma once

#include <mutex>

#include "replicator/custody/holdings.hpp"
#include "views/mango/selector.hpp"

namespace coppice::replication {

struct Eviction {
  uint64_t evicted = 0;
  /// They match, but the peer is not known to hold them as they are.
  uint64_t kept = 0;

  void write_json(JsonWriter& writer) const;
};

/// What a local database knows of one peer, and the only way in which a replication removes its documents:
/// whole, with no tombstone, if the peer holds every leaf, and unless a write comes first. All replications
/// between the two share one. Any thread may call any method.
///
/// A database with an access function of its own removes nothing, since its members purge in the belief that
/// it keeps what it withdraws. So two databases cannot each purge a document for the other's sake.
class PeerRecord {
 public:
  static std::shared_ptr<PeerRecord> open(const Database& database, const Address& peer);
  PeerRecord(Database database, std::string note_name, std::string key);
  ~PeerRecord();

  // These never wait for the disk. What they say is durable after the next `save`.

  /// A peer that has been restarted may have been restored, so pushes count again only once they have
  /// resumed.
  void meet(const Opened& peer);
  void note_restore();
  /// Ignored if the peer has had another epoch since.
  void set_push(std::string_view epoch, Holdings::Push push);
  void add_pulled(const SequenceRanges& bodies);
  bool has_withdrawn() const;

  // These do.

  /// The peer has listed these revisions. Those that are leaves here count as pulled.
  void add_listed(std::span<const Revisions> revisions);
  /// Purges documents that the user may no longer see, with those that had to wait. One that holds an edit
  /// that the peer lacks waits. Returns how many it purged, and saves.
  uint64_t withdraw(std::span<const std::string> ids);
  /// The peer offers these again, so they wait no longer.
  void reinstate(const ChangesPage& page);
  /// Never a design document or a tombstone. Throws Error "bad_request" under an access function.
  Eviction evict(const Selector& selector);
  void save();

 private:
  void load();
  /// Leaves in `ids` those that must wait.
  uint64_t purge_held(std::vector<std::string>& ids);
  std::vector<std::string> remove_held(const DocumentReader& reader, std::span<const DocumentHead> heads);

  const Database database_;
  const std::string note_name_;
  const std::string key_;
  std::once_flag loaded_;

  /// Held across I/O, and taken first.
  std::recursive_mutex work_mutex_;
  std::optional<std::string> saved_;
  mutable std::mutex mutex_;
  Holdings holdings_;
  /// Changed under both locks.
  std::set<std::string> waiting_;
};

}  // namespace coppice::replication
