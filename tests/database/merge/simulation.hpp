#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace coppice {

/// Replicas of one document that edit, sync, compact and restart at random, on real databases. Every edit has
/// a number, and adds 2 to that power to a counter, so a leaf's count says which edits it holds, and each
/// other field is checked against that.
class MergeSimulation {
 public:
  MergeSimulation();
  ~MergeSimulation();

  /// What went wrong, with the story so far, or nothing. A seed always tells the same story.
  std::string run(uint64_t seed);

  /// Over all runs, to show that the stories reach what they are meant to.
  struct Totals {
    uint64_t merges = 0;
    uint64_t bases_fetched = 0;
    uint64_t resolved_by_hand = 0;
    uint64_t ended_in_conflict = 0;
  };
  const Totals& totals() const { return totals_; }

 private:
  struct Disk;
  class Story;

  std::unique_ptr<Disk> disk_;
  Totals totals_;
};

}  // namespace coppice
