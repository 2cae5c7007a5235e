#include "bench/embedded/measure.hpp"

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words + 1, words + count);
  if (arguments.at(0) == "rates") bench::measure_rates(arguments.at(1), arguments.at(2));
  if (arguments.at(0) == "idle") bench::measure_idling(arguments.at(1));
  if (arguments.at(0) == "pull") bench::measure_pull(arguments.at(1), arguments.at(2));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
