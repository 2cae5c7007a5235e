#include "replicator/async/event_loop.hpp"

namespace coppice::replication {

void Wakeup::set() {
  if (waiter_) {
    loop_.post([waiter = std::exchange(waiter_, {})] { waiter.resume(); });
  } else {
    is_set_ = true;
  }
}

}  // namespace coppice::replication
