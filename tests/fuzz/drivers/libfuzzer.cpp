// The program that `scripts/fuzz` runs: COPPICE_FUZZ_TARGET names the target. Run in an empty folder, it
// first writes that target's `corpus` and `dictionary` there.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "support/encoding.hpp"
#include "support/text.hpp"
#include "tests/fuzz/target.hpp"

namespace {

using namespace coppice;

fuzz::Target chosen;

void write_seeds_and_words() {
  std::filesystem::create_directory("corpus");
  size_t number = 0;
  for (const std::string& seed : chosen.seeds())
    std::ofstream(concat("corpus/seed-", ++number), std::ios::binary) << seed;
  std::ofstream dictionary("dictionary");
  for (const std::string& word : chosen.words) {
    dictionary << '"';
    for (const char byte : word) dictionary << "\\x" << to_hex({&byte, 1});
    dictionary << "\"\n";
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer names these.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* const name = std::getenv("COPPICE_FUZZ_TARGET");
  for (fuzz::Target& target : fuzz::all_targets()) {
    if (name != nullptr && target.name == name) chosen = std::move(target);
  }
  fuzz::require(chosen.run != nullptr, "COPPICE_FUZZ_TARGET names a target");
  write_seeds_and_words();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  chosen.run({bytes, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
