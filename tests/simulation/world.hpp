#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>

#include "replicator/tuning.hpp"
#include "support/text.hpp"

namespace coppice::simulation {

using replication::Milliseconds;

class Process;

/// The clock, the dice and the one thread that everything runs on. There is one at a time, and all that
/// happens in it follows from its seed.
class World {
 public:
  explicit World(uint64_t seed);
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  static World& current();
  /// Also between worlds, when it stands still.
  static Milliseconds now();

  uint64_t draw() { return random_(); }
  size_t below(size_t bound) { return draw() % bound; }
  bool one_in(size_t odds) { return below(odds) == 0; }
  Milliseconds between(Milliseconds least, Milliseconds most) {
    return least + static_cast<Milliseconds>(below(static_cast<size_t>(most - least + 1)));
  }

  /// Events run in order of time, and then of arrival, within the process that was running when they were
  /// scheduled. `owner` only names them for the next two functions.
  void after(Milliseconds delay, const void* owner, std::function<void()> action);
  void forget(const void* owner);
  /// Runs an owner's events now, whenever they were due.
  void finish(const void* owner);
  /// Before every other event, as a thread that was woken at once would.
  void at_once(const void* owner, std::function<void()> action) { after(-1, owner, std::move(action)); }

  /// Runs events until `is_done`, or for `limit`. Throws Fault if they never let time pass.
  bool run_until(Milliseconds limit, const std::function<bool()>& is_done);
  void pass(Milliseconds time);

  /// Null between processes.
  Process* running() const { return running_; }
  /// Calls `action` as that process.
  void within(Process* process, const std::function<void()>& action);

  template <class... Parts>
  void log(const Parts&... parts) {
    transcript_ += concat(now(), ' ', parts..., '\n');
  }
  const std::string& transcript() const { return transcript_; }

 private:
  struct Event {
    const void* owner;
    Process* process;
    std::function<void()> action;
  };
  using Events = std::multimap<Milliseconds, Event>;

  void run(Events::iterator event);

  std::mt19937_64 random_;
  Events events_;
  uint64_t events_run_ = 0;
  Process* running_ = nullptr;
  std::string transcript_;
};

/// A promise that the product broke.
struct Fault {
  std::string what;
};

}  // namespace coppice::simulation
