#pragma once

#include <chrono>
#include <thread>

#include "support/function_ref.hpp"

namespace coppice {

/// Waits for background work. False if `condition` is still not true after a minute.
inline bool eventually(FunctionRef<bool()> condition) {
  for (int attempt = 0; attempt < 6000; ++attempt) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

}  // namespace coppice
