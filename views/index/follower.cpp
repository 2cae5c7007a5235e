#include "views/index/follower.hpp"

#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "views/index/tuning.hpp"

namespace coppice {

using index_tuning::quiet_time;

Follower::~Follower() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  stopped_.notify_all();
}

void Follower::changed(uint64_t space, const std::string& name) {
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  const auto [place, is_new] = pending_.try_emplace(space);
  place->second.last_change = now;
  if (!is_new) return;
  place->second.name = name;
  place->second.first_change = now;
  checks_.push_back({now + quiet_time, space});
  if (running_) return;
  running_ = true;
  thread_.post([this] { run(); });
}

void Follower::run() {
  std::unique_lock lock(mutex_);
  while (!checks_.empty()) {
    const Check check = checks_.front();
    if (stopped_.wait_until(lock, check.due, [&] { return stopping_; })) break;
    checks_.pop_front();
    const Clock::time_point now = Clock::now();
    const Pending database = pending_.at(check.space);
    if (now - database.last_change < quiet_time && now - database.first_change < index_tuning::longest_lag) {
      checks_.push_back({now + quiet_time, check.space});
      continue;
    }
    pending_.erase(check.space);
    lock.unlock();
    if (take_turn(check.space, database.name)) changed(check.space, database.name);
    lock.lock();
  }
  running_ = false;
}

bool Follower::take_turn(uint64_t space, const std::string& name) const {
  try {
    return turn_(space, name);
  } catch (...) {
    write_log(LogLevel::warning, concat("Cannot tend the indexes of ", name, ": ", current_error().reason()));
    return false;
  }
}

}  // namespace coppice
