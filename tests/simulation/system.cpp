// The clocks, randomness and threads of the product, in the World. The linker takes these definitions in
// place of the product's own files, so the product needs no hook for them.
#include <chrono>

#include "replicator/async/event_loop.hpp"
#include "support/background_queue.hpp"
#include "support/encoding.hpp"
#include "support/random.hpp"
#include "support/thread_pool.hpp"
#include "tests/simulation/world.hpp"
#include "views/index/follower.hpp"
#include "views/index/tuning.hpp"

using coppice::simulation::World;

std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
  return time_point(milliseconds(World::now()));
}

std::chrono::system_clock::time_point std::chrono::system_clock::now() noexcept {
  return time_point(milliseconds(World::now()));
}

namespace coppice {

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  for (char& byte : bytes) byte = static_cast<char>(World::current().draw());
  return bytes;
}

std::string random_uuid() { return to_hex(random_bytes(16)); }

size_t core_count() { return 1; }

struct ThreadPool::State {};

ThreadPool::ThreadPool(size_t /*max_threads*/) {}

ThreadPool::~ThreadPool() { World::current().finish(this); }

// The committer's thread is among these, and a writer that found it queued would wait for ever.
void ThreadPool::post(std::function<void()> task) { World::current().at_once(this, std::move(task)); }

size_t ThreadPool::backlog() const { return 0; }

void BackgroundQueue::post(std::function<void()> task, std::chrono::milliseconds delay) {
  World& world = World::current();
  if (!stopping_) world.after(delay.count() + world.between(0, 20), this, std::move(task));
}

void BackgroundQueue::stop() {
  stopping_ = true;
  World::current().forget(this);
}

Follower::~Follower() { World::current().forget(this); }

void Follower::changed(uint64_t space, const std::string& name) {
  if (!pending_.try_emplace(space).second) return;
  World::current().after(index_tuning::quiet_time.count(), this, [this, space, name] {
    pending_.erase(space);
    if (turn_(space, name)) changed(space, name);
  });
}

namespace replication {

struct EventLoop::State {};

EventLoop::EventLoop() = default;

EventLoop::~EventLoop() { World::current().finish(this); }

void EventLoop::post(std::function<void()> callback) { World::current().after(0, this, std::move(callback)); }

Milliseconds EventLoop::now() const { return World::now(); }

Task<> EventLoop::run_on_pool(FunctionRef<void()> function) {
  // Work that is handed over together may be done, and be heard of, in any order.
  const auto pause = [this](Wakeup& wakeup) {
    World::current().after(World::current().between(0, 3), this, [&wakeup] { wakeup.set(); });
    return wakeup.wait();
  };
  Wakeup wakeup(*this);
  co_await pause(wakeup);
  function();
  co_await pause(wakeup);
}

struct Timer::Handle {
  std::function<void()> callback;
};

Timer::Timer(EventLoop& /*loop*/, std::function<void()> callback)
    : handle_(new Handle{std::move(callback)}) {}

Timer::~Timer() {
  cancel();
  delete handle_;
}

void Timer::start(Milliseconds delay) {
  cancel();
  World::current().after(std::max<Milliseconds>(delay, 0), this, handle_->callback);
}

void Timer::cancel() { World::current().forget(this); }

}  // namespace replication
}  // namespace coppice
