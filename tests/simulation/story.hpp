#pragma once

#include <cstdint>
#include <string>

namespace coppice::simulation {

/// Over any number of stories, to show that they reach what they are meant to.
struct Totals {
  uint64_t requests = 0;
  uint64_t mishaps = 0;
  uint64_t partitions = 0;
  uint64_t crashes = 0;
  uint64_t restores = 0;
  uint64_t compactions = 0;
  /// Replications that stored something, by protocol.
  uint64_t streamed = 0;
  uint64_t unstreamed = 0;
};

struct Outcome {
  std::string transcript;
  /// Empty if every promise held.
  std::string fault;
};

/// Has 2 to 8 replicas edit a ledger and sync it through every kind of trouble. Then the trouble ends, and
/// they must agree, with nothing lost. A seed always tells the same story.
Outcome tell_story(uint64_t seed, Totals& totals);

}  // namespace coppice::simulation
