#include <catch2/catch.hpp>

#include "tests/helpers/seeds.hpp"
#include "tests/simulation/story.hpp"

namespace coppice::simulation {

TEST_CASE("replicas converge and lose nothing, whatever happened on the way", "[simulation]") {
  const Seeds seeds(500);
  Totals totals;
  for (uint64_t seed = seeds.first; seed < seeds.end(); ++seed) {
    CAPTURE(seed);
    const Outcome outcome = tell_story(seed, totals);
    if (!outcome.fault.empty()) FAIL(outcome.transcript << outcome.fault);
  }
  WARN(seeds.count << " seeds: " << totals.requests << " requests, " << totals.mishaps << " mishaps, "
                   << totals.partitions << " partitions, " << totals.crashes << " crashes, "
                   << totals.restores << " restores, " << totals.compactions << " compactions");
  for (const uint64_t total : {totals.mishaps, totals.partitions, totals.crashes, totals.restores,
                               totals.compactions, totals.streamed, totals.unstreamed}) {
    CHECK(total >= seeds.count / 10);
  }
}

TEST_CASE("a seed tells the same story whatever ran before it", "[replay]") {
  constexpr uint64_t count = 30;
  Totals totals;
  std::vector<std::string> transcripts;
  for (uint64_t seed = 0; seed < count; ++seed) transcripts.push_back(tell_story(seed, totals).transcript);
  for (uint64_t seed = count; seed-- > 0;) REQUIRE(tell_story(seed, totals).transcript == transcripts[seed]);
}

}  // namespace coppice::simulation
