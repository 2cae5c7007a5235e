#include "replicator/async/event_loop.hpp"

#include <uv.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "support/error.hpp"
#include "support/sigpipe.hpp"
#include "support/text.hpp"
#include "support/thread_pool.hpp"

namespace coppice::replication {
namespace {

// Most of them wait for an fsync, which they share.
constexpr size_t fewest_pool_threads = 16;

void check(int code) {
  if (code < 0) throw Error("io_error", concat("Could not start the replicator: ", uv_strerror(code)));
}

template <class Clock>
Milliseconds read_clock() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now().time_since_epoch()).count();
}

}  // namespace

struct EventLoop::State {
  void run_posted() {
    std::unique_lock lock(mutex);
    const auto callbacks = std::exchange(posted, {});
    lock.unlock();
    for (const auto& callback : callbacks) callback();
  }

  uv_loop_t loop{};
  uv_async_t wake{};
  std::mutex mutex;
  std::vector<std::function<void()>> posted;
  Milliseconds clock_offset =
      read_clock<std::chrono::system_clock>() - read_clock<std::chrono::steady_clock>();
  std::thread thread;
  ThreadPool pool{std::max(fewest_pool_threads, 2 * core_count())};
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {
  check(uv_loop_init(&state_->loop));
  state_->wake.data = state_.get();
  check(uv_async_init(&state_->loop, &state_->wake,
                      [](uv_async_t* wake) { static_cast<State*>(wake->data)->run_posted(); }));
  state_->thread = std::thread([loop = &state_->loop] {
    block_sigpipe_on_this_thread();
    uv_run(loop, UV_RUN_DEFAULT);
  });
}

EventLoop::~EventLoop() {
  post([this] { uv_close(reinterpret_cast<uv_handle_t*>(&state_->wake), nullptr); });
  state_->thread.join();
  uv_loop_close(&state_->loop);
}

void EventLoop::post(std::function<void()> callback) {
  // The signal is sent under the lock, so that the callback cannot end the loop before then.
  const std::lock_guard lock(state_->mutex);
  state_->posted.push_back(std::move(callback));
  if (state_->posted.size() == 1) uv_async_send(&state_->wake);
}

Milliseconds EventLoop::now() const { return state_->clock_offset + read_clock<std::chrono::steady_clock>(); }

uv_loop_s* EventLoop::handle() const { return &state_->loop; }

Task<> EventLoop::run_on_pool(FunctionRef<void()> function) {
  Wakeup done(*this);
  std::exception_ptr exception;
  state_->pool.post([&] {
    try {
      function();
    } catch (...) {
      exception = std::current_exception();
    }
    post([&done] { done.set(); });
  });
  co_await done.wait();
  if (exception) std::rethrow_exception(exception);
}

struct Timer::Handle {
  uv_timer_t timer{};
  std::function<void()> callback;
};

Timer::Timer(EventLoop& loop, std::function<void()> callback)
    : handle_(new Handle{.callback = std::move(callback)}) {
  uv_timer_init(loop.handle(), &handle_->timer);
  handle_->timer.data = handle_;
}

Timer::~Timer() {
  uv_close(reinterpret_cast<uv_handle_t*>(&handle_->timer),
           [](uv_handle_t* closed) { delete static_cast<Handle*>(closed->data); });
}

void Timer::start(Milliseconds delay) {
  const auto fire = [](uv_timer_t* timer) { static_cast<Handle*>(timer->data)->callback(); };
  uv_update_time(handle_->timer.loop);
  uv_timer_start(&handle_->timer, fire, std::max<Milliseconds>(delay, 0), 0);
}

void Timer::cancel() { uv_timer_stop(&handle_->timer); }

}  // namespace coppice::replication
