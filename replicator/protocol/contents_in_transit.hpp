#pragma once

#include <deque>
#include <unordered_map>

#include "replicator/protocol/step.hpp"

namespace coppice::replication {

/// Keeps content from being sent for several documents at once. All but the first wait, and are then offered
/// again, by when the target holds it.
class ContentsInTransit {
 public:
  /// Each step that moves the parcel's cargo holds its contents while it is open.
  void hold(const Parcel& parcel);
  /// Returns the steps that need no longer wait.
  std::vector<Step> release(const Parcel& parcel);

  /// Some content of the parcel's cargo that another step holds or has lately released, or null.
  const std::string* shared_content(const Parcel& parcel) const;
  /// False if that content is no longer held, so that the step can go at once.
  bool wait(const std::string& blob, const Step& offer);

 private:
  struct Entry {
    size_t holders = 0;
    std::vector<Step> waiting;
  };

  std::unordered_map<std::string, Entry> by_blob_;
  /// Their entries stay for a while.
  std::deque<std::string> released_;
};

}  // namespace coppice::replication
