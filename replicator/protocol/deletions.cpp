#include "replicator/protocol/deletions.hpp"

#include <algorithm>
#include <set>
#include <span>

namespace coppice::replication {

uint64_t UnmatchedDeletions::set_aside(std::vector<Parcel>& parcels, const SelectsTombstone& selects) {
  if (!selects || is_asked_) return 0;
  const auto unmatched = std::stable_partition(parcels.begin(), parcels.end(), [&](const Parcel& parcel) {
    return !parcel.document.deleted || selects(parcel.document);
  });
  const uint64_t before = weight_;
  for (Parcel& parcel : std::span(unmatched, parcels.end()))
    weight_ += parcels_.emplace_back(std::move(parcel)).weight();
  parcels.erase(unmatched, parcels.end());
  return weight_ - before;
}

Diff UnmatchedDeletions::take_question() {
  is_asked_ = true;
  Diff diff;
  for (const Parcel& parcel : parcels_)
    diff.changes.push_back({.id = parcel.document.id, .revs = {parcel.document.rev()}});
  return diff;
}

std::vector<Parcel> UnmatchedDeletions::wanted_by(const Missing& missing) const {
  std::set<std::pair<std::string_view, RevId>> wanted;
  for (const Revisions& change : missing.changes) {
    if (change.possible_ancestors.empty()) continue;
    for (const RevId& rev : change.revs) wanted.emplace(change.id, rev);
  }
  std::vector<Parcel> parcels;
  std::copy_if(parcels_.begin(), parcels_.end(), std::back_inserter(parcels), [&](const Parcel& parcel) {
    return wanted.contains({parcel.document.id, parcel.document.rev()});
  });
  return parcels;
}

}  // namespace coppice::replication
