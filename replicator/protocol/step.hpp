#pragma once

#include <memory>

#include "replicator/protocol/messages.hpp"

namespace coppice::replication {

/// A request that waits or is in flight.
struct Step {
  std::shared_ptr<const Request> request;
  /// The page of changes that it works for, counted from 1, or 0 if it belongs to none.
  uint64_t batch = 0;
  /// The bytes of documents that it holds.
  uint64_t weight = 0;
  unsigned failures = 0;
  /// When it was first sent, or last got part of the way.
  std::optional<Milliseconds> unanswered_since;
  /// Cuts that did not count as failures.
  unsigned cuts = 0;
  /// An offer that waits for content which another document is bringing, or that has waited.
  bool is_second_offer = false;
};

/// Whether it moves one document's large attachments, which may take hours.
bool is_heavy(const Request& request);
bool is_for_bases(const Request& request);
/// The parcel whose cargo it fetches or stores, or null.
const Parcel* cargo_parcel(const Request& request);

/// The bytes of documents in a StoreParcels, or the revisions in a Diff or Fetch.
uint64_t size_of(const Request& request);
/// A request of about `size`, and one for the rest. Nothing if the rest would be empty.
std::optional<std::pair<Request, Request>> split(const Request& request, uint64_t size);

uint64_t count_revisions(const std::vector<Revisions>& changes);

}  // namespace coppice::replication
