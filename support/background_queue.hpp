#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>

#include "support/thread_pool.hpp"

namespace coppice {

/// Housekeeping that can be left undone at shutdown, one task at a time. With nothing queued, nothing wakes.
class BackgroundQueue {
 public:
  BackgroundQueue() = default;
  ~BackgroundQueue() { stop(); }
  BackgroundQueue(const BackgroundQueue&) = delete;
  BackgroundQueue& operator=(const BackgroundQueue&) = delete;

  /// Any thread may post. An exception from the task is logged and dropped.
  void post(std::function<void()> task, std::chrono::milliseconds delay = {});
  /// A long task checks this between its steps.
  bool is_stopping() const { return stopping_; }
  /// Waits for the running task. The others, and any posted later, are dropped.
  void stop();

 private:
  using Clock = std::chrono::steady_clock;

  void run_next();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<Clock::time_point, std::function<void()>> tasks_;
  std::atomic<bool> stopping_ = false;
  std::unique_ptr<ThreadPool> thread_ = std::make_unique<ThreadPool>(1);
};

}  // namespace coppice
