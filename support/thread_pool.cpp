#include "support/thread_pool.hpp"

#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "support/error.hpp"
#include "support/log.hpp"

namespace coppice {

struct ThreadPool::State {
  struct Sleeper {
    std::condition_variable wake;
    bool woken = false;
  };

  size_t max_threads = 0;
  std::mutex mutex;
  std::deque<std::function<void()>> tasks;
  // The last to fall asleep wakes first, so light work stays on a few threads with warm caches.
  std::vector<Sleeper*> sleepers;
  std::vector<std::thread> threads;
  bool stopping = false;

  void wake_one() {
    sleepers.back()->woken = true;
    sleepers.back()->wake.notify_one();
    sleepers.pop_back();
  }

  /// Where the system allows no more threads, the task waits for one of those that there are.
  void start_thread() try {
    threads.emplace_back([this] { work(); });
  } catch (const std::system_error&) {
    if (!threads.empty()) return;
    tasks.pop_back();
    throw;
  }

  static void run(const std::function<void()>& task) {
    try {
      task();
    } catch (...) {
      write_log(LogLevel::error, "A background task failed: " + current_error().reason());
    }
  }

  void work() {
    Sleeper sleeper;
    std::unique_lock lock(mutex);
    while (!stopping || !tasks.empty()) {
      if (tasks.empty()) {
        sleeper.woken = false;
        sleepers.push_back(&sleeper);
        sleeper.wake.wait(lock, [&] { return sleeper.woken; });
        continue;
      }
      std::function<void()> task = std::move(tasks.front());
      tasks.pop_front();
      lock.unlock();
      run(task);
      task = nullptr;
      lock.lock();
    }
  }
};

ThreadPool::ThreadPool(size_t max_threads) : state_(std::make_unique<State>()) {
  state_->max_threads = max_threads;
}

ThreadPool::~ThreadPool() {
  std::unique_lock lock(state_->mutex);
  state_->stopping = true;
  while (!state_->sleepers.empty()) state_->wake_one();
  while (!state_->threads.empty()) {
    std::thread thread = std::move(state_->threads.back());
    state_->threads.pop_back();
    lock.unlock();
    thread.join();
    lock.lock();
  }
}

void ThreadPool::post(std::function<void()> task) {
  const std::lock_guard lock(state_->mutex);
  state_->tasks.push_back(std::move(task));
  if (!state_->sleepers.empty()) {
    state_->wake_one();
  } else if (state_->threads.size() < state_->max_threads) {
    state_->start_thread();
  }
}

size_t ThreadPool::backlog() const {
  const std::lock_guard lock(state_->mutex);
  return state_->tasks.size();
}

size_t core_count() {
#ifdef __linux__
  // hardware_concurrency counts cores that a container or taskset has taken away.
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return static_cast<size_t>(CPU_COUNT(&allowed));
#endif
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace coppice
