#pragma once

#include "replicator/replica/replica.hpp"

namespace coppice::replication {

/// Extends a target's PositionMap over what a mirror has copied since it was last saved.
///
/// It trusts nothing about the order in which revisions were copied. It notes where each changed document
/// stands in the source's feed, and after the copy looks for the same leaves along the target's. Reading the
/// source first puts whatever changes meanwhile at the target's end, where a coarse mark costs little.
/// It holds 24 bytes for each change.
class Survey {
 public:
  /// Called between pages. It may throw, to end the survey.
  using Pause = std::function<void()>;

  /// Reads the source's feed. The replicas must outlive it.
  Survey(Replica& source, Replica& target, Pause pause);

  /// Call it once the copy has caught up. Reads the target's feed, saves the map, and returns it.
  PositionMap finish();

 private:
  /// Whoever has reached `sequence` in `log` holds the leaves with this hash.
  struct Sighting {
    uint64_t hash = 0;
    uint64_t log = 0;
    uint64_t sequence = 0;

    auto operator<=>(const Sighting&) const = default;
  };

  void read_source();
  std::span<const Sighting> sightings_of(const Leaves& leaves);
  /// False if it met a row that the source never had, past which no reader of the source can be placed.
  bool mark(LeafPage& page);

  Replica& source_;
  Replica& target_;
  Pause pause_;
  PositionMap map_;
  Json saved_;
  LeafHasher hasher_;
  std::vector<Sighting> sightings_;
};

/// For a target whose feed does not translate: a replicator's checkpoint with its sequences of the source
/// replaced by the target's. Any other local document's body is returned as it is.
std::string translate_checkpoint(std::string_view body, const PositionMap& map);

}  // namespace coppice::replication
