#pragma once

#include <coppice.h>

#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

// The native half of the embedded benchmark. Each figure is printed as a line of a name and a number.
namespace bench {

inline void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error(what);
}

/// Calls a function of coppice.h, and throws its error.
template <class Function, class... Arguments>
auto call(Function function, Arguments... arguments) {
  coppice_error* error = nullptr;
  const auto result = function(arguments..., &error);
  if (!result) throw std::runtime_error(error->message);
  return result;
}

template <class Work>
double seconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline void report(const std::string& name, double figure) { std::printf("%s %.3f\n", name.c_str(), figure); }

/// `inputs` is the folder that main.js has prepared.
void measure_rates(const std::string& folder, const std::string& inputs);
void measure_idling(const std::string& folder);
void measure_pull(const std::string& folder, const std::string& options);

}  // namespace bench
