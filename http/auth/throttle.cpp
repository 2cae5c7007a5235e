#include "http/auth/throttle.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace coppice::http {
namespace {

using namespace std::chrono_literals;

/// Enough for typing mistakes.
constexpr unsigned free_attempts = 5;
/// It doubles with each further attempt.
constexpr std::chrono::milliseconds first_delay = 100ms;
constexpr std::chrono::milliseconds max_delay = 1s;
/// For attempts that queue up. The longest wait is what a stranger at the same address can cost a user.
constexpr std::chrono::milliseconds time_between_turns = 100ms;
constexpr std::chrono::milliseconds max_wait = 5s;
constexpr auto memory = 5min;
constexpr size_t max_records = 20'000;
constexpr size_t max_name_bytes = 128;

}  // namespace

std::string Throttle::key_for(std::string_view peer, std::string_view name) {
  return concat(peer, ' ', name.substr(0, max_name_bytes));
}

std::chrono::milliseconds Throttle::take_turn(const std::string& key) {
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(key);
  if (found == records_.end() || found->second.attempts < free_attempts || found->second.expires < now)
    return 0ms;
  Record& record = found->second;
  const auto delay = std::min(max_delay, first_delay * (1 << std::min(record.attempts - free_attempts, 8U)));
  record.last_turn = std::clamp(record.last_turn + time_between_turns, now + delay, now + max_wait);
  return std::chrono::ceil<std::chrono::milliseconds>(record.last_turn - now);
}

void Throttle::count_attempt(const std::string& key) {
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  if (records_.size() >= max_records) {
    // Those that delay nobody go first, so that trying many names does not clear the record of one.
    std::erase_if(records_, [&](const auto& entry) {
      return entry.second.attempts < free_attempts || entry.second.expires < now;
    });
    if (records_.size() >= max_records / 2) records_.clear();
  }
  Record& record = records_[key];
  record.attempts = record.expires < now ? 1 : record.attempts + 1;
  record.expires = now + memory;
}

void Throttle::forgive(const std::string& key) {
  const std::lock_guard lock(mutex_);
  records_.erase(key);
}

}  // namespace coppice::http
