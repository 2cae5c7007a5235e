#pragma once

#include <functional>

#include "replicator/protocol/messages.hpp"

namespace coppice::replication {

/// Whether a tombstone passes the selector that the user gave.
using SelectsTombstone = std::function<bool(const Document&)>;

/// A source under a selector is asked for every tombstone as well, since most have lost the fields that the
/// selector reads. These are the ones of one page that did not match. Each goes only to a target that holds
/// its document, which can be asked only once all earlier pages are stored.
class UnmatchedDeletions {
 public:
  /// Moves them out of `parcels`, and returns their weight. Once the question has been taken, all are let
  /// through.
  uint64_t set_aside(std::vector<Parcel>& parcels, const SelectsTombstone& selects);
  uint64_t weight() const { return weight_; }

  bool has_question() const { return !is_asked_ && !parcels_.empty(); }
  Diff take_question();
  bool is_asked() const { return is_asked_; }
  /// Those to store, given the answer or a part of it.
  std::vector<Parcel> wanted_by(const Missing& missing) const;

 private:
  std::vector<Parcel> parcels_;
  uint64_t weight_ = 0;
  bool is_asked_ = false;
};

}  // namespace coppice::replication
