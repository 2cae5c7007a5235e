#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>

#include "support/thread_pool.hpp"

namespace coppice {

/// Gives each database that has changed a turn on a background thread, once it has gone quiet. With nothing
/// to follow, no timer runs. Any thread may call any method.
class Follower {
 public:
  /// Returns whether the database needs another turn, after the others have had theirs.
  using Turn = std::function<bool(uint64_t space, const std::string& name)>;

  explicit Follower(Turn turn) : turn_(std::move(turn)) {}
  /// Waits for the turn that is running, and drops the rest.
  ~Follower();

  void changed(uint64_t space, const std::string& name);

 private:
  using Clock = std::chrono::steady_clock;
  struct Pending {
    std::string name;
    Clock::time_point first_change;
    Clock::time_point last_change;
  };
  struct Check {
    Clock::time_point due;
    uint64_t space;
  };

  void run();
  bool take_turn(uint64_t space, const std::string& name) const;

  Turn turn_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  std::unordered_map<uint64_t, Pending> pending_;
  /// One for each pending database. All wait the same time, so they are in order.
  std::deque<Check> checks_;
  bool running_ = false;
  bool stopping_ = false;
  ThreadPool thread_{1};
};

}  // namespace coppice
