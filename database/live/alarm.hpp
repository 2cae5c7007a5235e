#pragma once

#include <atomic>

#include "support/signal.hpp"

namespace coppice {

/// Says that a live query's result may be out of date. Any thread may use it.
class Alarm {
 public:
  /// Only the first of a burst reaches the listeners.
  void raise() {
    if (!raised_.exchange(true)) signal.notify();
  }
  bool is_raised() const { return raised_; }
  /// Call it before reading, so that a change during the read raises it again. False if it was not raised.
  bool lower() { return raised_.exchange(false); }

  Signal signal;

 private:
  std::atomic<bool> raised_ = true;
};

}  // namespace coppice
