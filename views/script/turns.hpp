#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>

namespace coppice::script {

/// Bounds the threads that one design document's functions may take, so that one which spins cannot take them
/// all from other requests. Any thread may call any method.
class Turns {
 public:
  enum class Ending { finished, stopped };

  /// Waits while the design document has its share, for as long as its calls keep finishing. Throws Error
  /// "service_unavailable" once they do not. `design` only tells design documents apart.
  void take(const void* design, std::string_view design_id);
  void give_back(const void* design, Ending ending);

 private:
  using Clock = std::chrono::steady_clock;

  struct Use {
    size_t running = 0;
    size_t waiting = 0;
    Clock::time_point last_progress = Clock::now();
    std::condition_variable freed;
  };

  std::mutex mutex_;
  std::map<const void*, Use> uses_;
};

}  // namespace coppice::script
