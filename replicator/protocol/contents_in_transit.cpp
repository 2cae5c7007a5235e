#include "replicator/protocol/contents_in_transit.hpp"

#include <utility>

namespace coppice::replication {

void ContentsInTransit::hold(const Parcel& parcel) {
  for (const size_t index : parcel.cargo->attachments)
    ++by_blob_[parcel.document.attachments[index].blob].holders;
}

std::vector<Step> ContentsInTransit::release(const Parcel& parcel) {
  std::vector<Step> freed;
  for (const size_t index : parcel.cargo->attachments) {
    const std::string& blob = parcel.document.attachments[index].blob;
    Entry& entry = by_blob_.at(blob);
    if (--entry.holders > 0) continue;
    for (Step& step : std::exchange(entry.waiting, {})) freed.push_back(std::move(step));
    released_.push_back(blob);
  }
  for (; released_.size() > limits::remembered_contents; released_.pop_front()) {
    const auto oldest = by_blob_.find(released_.front());
    if (oldest != by_blob_.end() && oldest->second.holders == 0) by_blob_.erase(oldest);
  }
  return freed;
}

const std::string* ContentsInTransit::shared_content(const Parcel& parcel) const {
  const std::string* shared = nullptr;
  uint64_t longest = 0;
  for (const size_t index : parcel.cargo->attachments) {
    const Attachment& attachment = parcel.document.attachments[index];
    if (attachment.length <= longest || !by_blob_.contains(attachment.blob)) continue;
    shared = &attachment.blob;
    longest = attachment.length;
  }
  return shared;
}

bool ContentsInTransit::wait(const std::string& blob, const Step& offer) {
  Entry& entry = by_blob_.at(blob);
  if (entry.holders > 0) entry.waiting.push_back(offer);
  return entry.holders > 0;
}

}  // namespace coppice::replication
