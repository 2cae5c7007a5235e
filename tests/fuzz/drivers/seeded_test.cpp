#include <catch2/catch.hpp>
#include <random>

#include "support/encoding.hpp"
#include "tests/fuzz/target.hpp"

namespace coppice::fuzz {
namespace {

class Mutator {
 public:
  explicit Mutator(const Target& target) : seeds_(target.seeds()), words_(target.words) {}

  std::string next() {
    std::string input = seeds_[below(seeds_.size())];
    for (size_t left = 1 + below(3); left > 0; --left) mutate(input);
    return input;
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  void mutate(std::string& input) {
    const size_t at = below(input.size() + 1);
    const std::string& other = seeds_[below(seeds_.size())];
    const std::string insertions[] = {"",
                                      {static_cast<char>(below(256))},
                                      {static_cast<char>('0' + below(10))},
                                      words_[below(words_.size())],
                                      other.substr(below(other.size()), below(40))};
    const size_t removals[] = {0, 1, below(12)};
    const size_t removed = removals[below(std::size(removals))];
    input.replace(at, removed, insertions[below(std::size(insertions))]);
  }

  std::vector<std::string> seeds_;
  std::vector<std::string> words_;
  std::mt19937_64 random_{Catch::rngSeed()};
};

void check_input(const Target& target, std::string_view input) {
  CAPTURE(target.name, to_hex(input), input);
  REQUIRE_NOTHROW(target.run(input));
}

}  // namespace

TEST_CASE("parsers keep their laws on sound input, and on mutations of it", "[fuzz]") {
  const Target target = GENERATE(from_range(all_targets()));
  for (const std::string& seed : target.seeds()) check_input(target, seed);
  Mutator mutator(target);
  for (int round = target.name == "routing" ? 1500 : 4000; round > 0; --round)
    check_input(target, mutator.next());
}

}  // namespace coppice::fuzz
