#include "views/script/turns.hpp"

#include "support/error.hpp"
#include "support/text.hpp"
#include "support/thread_pool.hpp"

namespace coppice::script {
namespace {

/// Enough to keep every core busy, and at most half of a server's workers.
size_t share_of_threads() {
  static const size_t share = std::max<size_t>(16, 2 * core_count());
  return share;
}

/// Sound functions finish many times in this, even on a busy machine.
constexpr std::chrono::seconds patience{2};

}  // namespace

void Turns::take(const void* design, std::string_view design_id) {
  std::unique_lock lock(mutex_);
  Use& use = uses_[design];
  while (use.running >= share_of_threads()) {
    const Clock::time_point deadline = use.last_progress + patience;
    if (Clock::now() >= deadline) {
      throw Error("service_unavailable",
                  concat("Too many slow calls of ", design_id, " are running. Try again shortly."));
    }
    ++use.waiting;
    use.freed.wait_until(lock, deadline);
    --use.waiting;
  }
  ++use.running;
}

void Turns::give_back(const void* design, Ending ending) {
  const std::lock_guard lock(mutex_);
  const auto place = uses_.find(design);
  Use& use = place->second;
  if (--use.running == 0 && use.waiting == 0) {
    uses_.erase(place);
    return;
  }
  if (ending == Ending::finished) use.last_progress = Clock::now();
  use.freed.notify_one();
}

}  // namespace coppice::script
