// How a Pipeline keeps a tombstone behind the live leaves of its document that have large attachments. A
// target that held only the losing side of a conflict would otherwise show the document as deleted meanwhile.
#include <algorithm>
#include <utility>

#include "replicator/protocol/pipeline.hpp"

namespace coppice::replication {
namespace {

// Whether a claim's content has to travel is known only once the target has stored the rest of the request.
bool may_be_heavy_leaf(const Parcel& parcel) {
  const auto is_claim = [](const Attachment& attachment) {
    return attachment.claim != AttachmentClaim::none;
  };
  return !parcel.document.deleted && (parcel.cargo || parcel.travels_alone() ||
                                      std::ranges::any_of(parcel.document.attachments, is_claim));
}

}  // namespace

void Pipeline::count_heavy(uint64_t batch, const std::string& id, Count count) {
  if (count != Count::ends) ++heavy_documents_[id].count;
  if (count != Count::begins) batches_.at(batch).ended_heavy.push_back(id);
}

void Pipeline::count_heavy(uint64_t batch, const std::vector<Parcel>& parcels, Count count) {
  for (const Parcel& parcel : parcels) {
    if (may_be_heavy_leaf(parcel)) count_heavy(batch, parcel.document.id, count);
  }
}

void Pipeline::count_heavy(const Step& step, Count count) {
  if (const auto* store = std::get_if<StoreParcels>(step.request.get())) {
    count_heavy(step.batch, store->parcels, count);
  } else if (is_heavy(*step.request)) {
    count_heavy(step.batch, std::get<Fetch>(*step.request).changes.front().id, count);
  }
}

bool Pipeline::hold_tombstone(uint64_t batch, Parcel& parcel, bool unchecked) {
  if (!parcel.document.deleted) return false;
  const auto heavy = heavy_documents_.find(parcel.document.id);
  if (heavy == heavy_documents_.end() || heavy->second.count == 0) return false;
  const uint64_t weight = parcel.weight();
  StoreParcels store{.unchecked = unchecked, .source_epoch = source_epoch_};
  store.parcels.push_back(std::move(parcel));
  heavy->second.tombstones.push_back({std::make_shared<const Request>(std::move(store)), batch, weight});
  ++batches_.at(batch).open_steps;
  parked_bytes_ += weight;
  return true;
}

void Pipeline::release_tombstones(Batch& batch) {
  for (const std::string& id : std::exchange(batch.ended_heavy, {})) {
    const auto heavy = heavy_documents_.find(id);
    if (--heavy->second.count > 0) continue;
    for (Step& tombstone : heavy->second.tombstones) unpark(std::move(tombstone));
    heavy_documents_.erase(heavy);
  }
}

}  // namespace coppice::replication
