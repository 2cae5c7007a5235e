#pragma once

#include "replicator/replica/replica.hpp"

namespace coppice::replication {

/// A database, or a bundle.
using Comparand = std::variant<std::unique_ptr<Replica>, BundleAddress>;

/// A document whose leaves are not the same on both sides. A side that lacks it has none.
struct Difference {
  std::string id;
  std::array<std::vector<RevId>, 2> leaves;
};

struct CompareObserver {
  /// In the order of the ids.
  std::function<void(const Difference&)> on_difference;
  /// How many documents have been read so far, and how many there are to read if that is known. It may throw,
  /// to end the comparison. One thread at a time calls it.
  std::function<void(uint64_t, std::optional<uint64_t>)> on_progress;
};

struct Comparison {
  /// On each side, deleted ones too.
  std::array<uint64_t, 2> documents{};
  uint64_t differences = 0;
};

/// Finds the documents whose leaves differ, in bounded memory. Where both sides can digest their leaves and
/// few differ, only those few are read. Otherwise both are read whole, and sorted in `spool_folder`.
/// A document that changes meanwhile may be compared as it was or as it is.
Comparison compare(const std::array<Comparand, 2>& sides, const std::string& spool_folder,
                   const CompareObserver& observer);

}  // namespace coppice::replication
