#include "tests/simulation/world.hpp"

#include <algorithm>
#include <utility>

#include "support/scope_exit.hpp"

namespace coppice::simulation {
namespace {

/// A story takes a few thousand.
constexpr uint64_t most_events = 2'000'000;

World* current_world = nullptr;
Milliseconds current_time = 0;

}  // namespace

World::World(uint64_t seed) : random_(seed) {
  current_world = this;
  current_time = 0;
}

World::~World() {
  events_.clear();
  current_world = nullptr;
}

World& World::current() { return *current_world; }

Milliseconds World::now() { return current_time; }

void World::after(Milliseconds delay, const void* owner, std::function<void()> action) {
  events_.emplace(current_time + delay, Event{owner, running_, std::move(action)});
}

void World::forget(const void* owner) {
  // What the events hold may schedule or forget others as it goes.
  Events forgotten;
  for (auto event = events_.begin(); event != events_.end();) {
    const auto next = std::next(event);
    if (event->second.owner == owner) forgotten.insert(events_.extract(event));
    event = next;
  }
}

void World::finish(const void* owner) {
  for (;;) {
    const auto event = std::find_if(events_.begin(), events_.end(),
                                    [&](const auto& entry) { return entry.second.owner == owner; });
    if (event == events_.end()) return;
    run(event);
  }
}

bool World::run_until(Milliseconds limit, const std::function<bool()>& is_done) {
  const Milliseconds deadline = current_time + limit;
  for (;;) {
    const Milliseconds next = events_.empty() ? deadline + 1 : events_.begin()->first;
    if (next >= current_time && is_done()) return true;
    current_time = std::clamp(next, current_time, deadline);
    if (next > deadline) return false;
    if (++events_run_ > most_events) throw Fault{"The replicas never come to rest."};
    run(events_.begin());
  }
}

void World::pass(Milliseconds time) {
  run_until(time, [] { return false; });
}

void World::within(Process* process, const std::function<void()>& action) {
  const ScopeExit leave([this, outer = std::exchange(running_, process)] { running_ = outer; });
  action();
}

void World::run(Events::iterator event) {
  const Event taken = std::move(events_.extract(event).mapped());
  within(taken.process, taken.action);
}

}  // namespace coppice::simulation
