#pragma once

#include <functional>
#include <memory>
#include <type_traits>

#include "replicator/async/task.hpp"
#include "replicator/tuning.hpp"
#include "support/function_ref.hpp"

struct uv_loop_s;  // NOLINT(readability-identifier-naming): libuv's name

namespace coppice::replication {

/// The thread that every replication's decisions and sockets share, and the pool for all that is slower.
/// Only post() is for other threads.
class EventLoop {
 public:
  EventLoop();
  /// Runs what was posted first. Every Timer must be gone by then, and every coroutine finished.
  ~EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  void post(std::function<void()> callback);
  Milliseconds now() const;
  uv_loop_s* handle() const;

  /// Calls `function` on the pool, and goes on with its result or exception back on the loop.
  template <class Function, class Result = std::invoke_result_t<Function>>
  Task<Result> offload(Function function) {
    if constexpr (std::is_void_v<Result>) {
      co_await run_on_pool(function);
    } else {
      std::optional<Result> result;
      const auto keep_result = [&] { result.emplace(function()); };
      co_await run_on_pool(keep_result);
      co_return std::move(*result);
    }
  }

 private:
  Task<> run_on_pool(FunctionRef<void()> function);

  struct State;
  std::unique_ptr<State> state_;
};

class Timer {
 public:
  Timer(EventLoop& loop, std::function<void()> callback);
  ~Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  /// Replaces any earlier start. The callback may destroy the timer.
  void start(Milliseconds delay);
  void cancel();

 private:
  struct Handle;
  Handle* handle_;
};

/// Lets one coroutine `co_await` a call of set(). One that came first is remembered.
class Wakeup {
 public:
  explicit Wakeup(EventLoop& loop) : loop_(loop) {}

  /// The coroutine resumes later, never inside this call.
  void set();

  struct Awaiter {
    bool await_ready() const noexcept { return std::exchange(wakeup->is_set_, false); }
    void await_suspend(std::coroutine_handle<> waiter) const noexcept { wakeup->waiter_ = waiter; }
    void await_resume() const noexcept {}

    Wakeup* wakeup;
  };
  Awaiter wait() { return {this}; }

 private:
  EventLoop& loop_;
  std::coroutine_handle<> waiter_;
  bool is_set_ = false;
};

}  // namespace coppice::replication
