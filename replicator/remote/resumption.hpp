#pragma once

#include <utility>

#include "replicator/protocol/messages.hpp"

namespace coppice::replication {

inline bool is_broken_connection(const Failure& failure) {
  return failure.kind == FailureKind::transient && failure.error.name() == "connection_failed";
}

/// Decides whether a transfer that broke off goes on at once, or is given back to the state machine.
class Resumption {
 public:
  void advanced() {
    has_advanced_ = made_progress_ = true;
    stalls_ = 0;
  }

  bool goes_on(const Failure& failure) {
    if (!is_broken_connection(failure)) return false;
    return std::exchange(has_advanced_, false) || (failure.cut_after && stalls_++ < limits::free_cuts);
  }

  /// Its free repeats have been used here.
  Failure given_back(Failure failure) const {
    failure.cut_after.reset();
    failure.made_progress = made_progress_;
    return failure;
  }

 private:
  /// Since the last failure, and ever.
  bool has_advanced_ = false;
  bool made_progress_ = false;
  unsigned stalls_ = 0;
};

}  // namespace coppice::replication
