#include "views/script/preemptible.hpp"

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <ctime>
#include <mutex>
#include <set>
#include <thread>

#include "views/script/preemption.hpp"

namespace coppice::script {
namespace {

using namespace std::chrono_literals;
using Clock = Preemptible::Clock;

constexpr int preemption_signal = SIGVTALRM;
/// How often the watchdog looks while scripts run, and how long QuickJS has to stop by itself.
constexpr auto watch_interval = 100ms;
/// Far more processor time than any built-in function spends inside a lock of the C library.
constexpr auto time_to_leave_locks = 20ms;
constexpr Clock::time_point no_deadline = Clock::time_point::max();

thread_local Preemptible* running = nullptr;
/// Tells the watchdog, if there is one, of the calling thread's deadline.
void (*expect_by)(Clock::time_point) = [](Clock::time_point /*deadline*/) {};

std::chrono::nanoseconds thread_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

/// One thread for the process, which sleeps while no script runs.
class Watchdog {
 public:
  /// Sets the calling thread's deadline.
  static void expect_by(Clock::time_point deadline) {
    thread_local WatchedThread thread;
    thread.deadline = deadline;
    if (deadline != no_deadline && thread.watchdog.is_asleep_) thread.watchdog.wake();
  }

 private:
  struct WatchedThread {
    WatchedThread() {
      const std::lock_guard lock(watchdog.mutex_);
      watchdog.threads_.insert(this);
    }
    ~WatchedThread() {
      const std::lock_guard lock(watchdog.mutex_);
      watchdog.threads_.erase(this);
    }

    Watchdog& watchdog = instance();
    const pthread_t id = pthread_self();
    std::atomic<Clock::time_point> deadline = no_deadline;
  };

  Watchdog() {
    std::thread([this] { watch(); }).detach();
  }

  /// Never destroyed, since the host's threads may still run scripts while it exits.
  static Watchdog& instance() {
    static auto* const watchdog = new Watchdog;
    return *watchdog;
  }

  void wake() {
    const std::lock_guard lock(mutex_);
    is_asleep_ = false;
    woken_.notify_one();
  }

  [[noreturn]] void watch() {
    for (;;) {
      std::this_thread::sleep_for(watch_interval);
      std::unique_lock lock(mutex_);
      // Set first, so that a call which the look misses finds it set.
      is_asleep_ = true;
      if (look()) is_asleep_ = false;
      woken_.wait(lock, [this] { return !is_asleep_; });
    }
  }

  /// Signals the threads that are overdue. False if none is in a call.
  bool look() const {
    bool any_runs = false;
    for (const WatchedThread* thread : threads_) {
      const Clock::time_point deadline = thread->deadline;
      any_runs |= deadline != no_deadline;
      if (deadline >= Clock::now() - watch_interval) continue;
      install_handler();
      pthread_kill(thread->id, preemption_signal);
    }
    return any_runs;
  }

  static void install_handler() {
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) {
      if (running) running->preempt();
    };
    // The jump does not restore the signal mask, so the handler must not change it.
    action.sa_flags = SA_NODEFER | SA_RESTART;
    sigaction(preemption_signal, &action, nullptr);
  }

  std::mutex mutex_;
  std::condition_variable woken_;
  std::atomic<bool> is_asleep_ = false;
  std::set<const WatchedThread*> threads_;
};

void allow_preemption() { expect_by = Watchdog::expect_by; }

Preemptible::Call::Call(Preemptible& runtime) : outer_(running) {
  expect_by(runtime.deadline_);
  running = &runtime;
}

Preemptible::Call::~Call() {
  running = outer_;
  expect_by(outer_ ? outer_->deadline_ : no_deadline);
}

void Preemptible::attach(JSContext* context) {
  engine_ = JS_GetRuntime(context);
  JS_SetContextOpaque(context, this);
}

void Preemptible::set_deadline(Clock::time_point deadline) {
  deadline_ = deadline;
  if (running == this) expect_by(deadline);
}

void Preemptible::preempt() {
  sigjmp_buf* const landing = landing_;
  if (!landing || Clock::now() < deadline_) return;
  if (!is_overdue_.exchange(true)) {
    // With no stack, no further built-in function can start, such as one of Date's, which lock the time zone.
    JS_SetMaxStackSize(engine_, 1);
    warned_at_ = thread_time();
  } else if (thread_time() - warned_at_ > time_to_leave_locks) {
    landing_ = nullptr;
    is_abandoned_ = true;
    siglongjmp(*landing, 1);
  }
}

}  // namespace coppice::script
