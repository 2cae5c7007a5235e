#include "support/background_queue.hpp"

namespace coppice {

void BackgroundQueue::post(std::function<void()> task, std::chrono::milliseconds delay) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  tasks_.emplace(Clock::now() + delay, std::move(task));
  changed_.notify_one();
  thread_->post([this] { run_next(); });
}

void BackgroundQueue::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_one();
  }
  thread_.reset();
  tasks_.clear();
}

void BackgroundQueue::run_next() {
  std::unique_lock lock(mutex_);
  while (!stopping_ && Clock::now() < tasks_.begin()->first)
    changed_.wait_until(lock, Clock::time_point(tasks_.begin()->first));
  if (stopping_) return;
  const std::function<void()> task = std::move(tasks_.extract(tasks_.begin()).mapped());
  lock.unlock();
  task();
}

}  // namespace coppice
