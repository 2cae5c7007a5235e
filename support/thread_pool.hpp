#pragma once

#include <functional>
#include <memory>

namespace coppice {

/// Runs tasks that may block, in order of arrival. A thread starts only when no other is free, so an
/// unused pool costs nothing.
class ThreadPool {
 public:
  explicit ThreadPool(size_t max_threads);
  /// Finishes every task that was posted, and those that they post.
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  /// Any thread may post. An exception from the task is logged and dropped.
  void post(std::function<void()> task);
  /// Tasks that wait for a thread.
  size_t backlog() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The cores that this process may run on.
size_t core_count();

}  // namespace coppice
