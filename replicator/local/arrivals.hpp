#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>

#include "database/database.hpp"

namespace coppice::replication {

/// Names a database during one opening of its folder, within which it never loses a revision unasked.
std::string epoch_of(const Database& database);

/// The revisions that a peer is storing in a database while it also reads that database's feed, so that the
/// feed can leave them out. They are noted before they are written, as the commit wakes the feed at once.
/// Each user has their own, so nobody can hide revisions from another. Any thread may call any method.
class Arrivals {
 public:
  /// For a feed. Revisions are noted only while one is held.
  static std::shared_ptr<Arrivals> open(const Database& database, std::string_view peer_epoch);
  /// For a writer. Null if that peer has no feed open.
  static std::shared_ptr<Arrivals> find(const Database& database, std::string_view peer_epoch);

  explicit Arrivals(std::string key) : key_(std::move(key)) {}
  ~Arrivals();

  void note(std::string_view id, const RevId& rev);
  /// Whether it was noted. It is then forgotten.
  bool take(std::string_view id, const RevId& rev);

 private:
  std::string key_;
  std::mutex mutex_;
  std::unordered_set<std::string> digests_;
};

}  // namespace coppice::replication
