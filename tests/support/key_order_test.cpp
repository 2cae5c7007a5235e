#include "support/key_order.hpp"

#include <algorithm>
#include <catch2/catch.hpp>
#include <numeric>
#include <random>

namespace coppice {
namespace {

TEST_CASE("keys are put in byte order, and equal ones keep theirs", "[key_order]") {
  std::mt19937 random(1);
  // Few letters, so that many keys are equal, or differ only in length or after their first eight bytes.
  constexpr std::string_view letters("\0\0\0\0\0\0a\xFF", 8);
  std::vector<std::string> keys(3000);
  for (std::string& key : keys) {
    for (size_t left = random() % 12; left > 0; --left) key += letters[random() % letters.size()];
  }
  std::vector<uint32_t> expected(keys.size());
  std::iota(expected.begin(), expected.end(), 0);
  std::stable_sort(expected.begin(), expected.end(),
                   [&](uint32_t one, uint32_t other) { return keys[one] < keys[other]; });

  CHECK(key_order(keys.size(), [&](size_t at) -> std::string_view { return keys[at]; }) == expected);
}

}  // namespace
}  // namespace coppice
