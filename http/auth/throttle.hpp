#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <unordered_map>

namespace coppice::http {

/// Slows guessing. It counts attempts by name and address together, and only ever delays, so nobody can be
/// locked out. Any thread may call any method.
class Throttle {
 public:
  static std::string key_for(std::string_view peer, std::string_view name);

  /// How long an attempt must wait, whether its password is right or wrong. Attempts that wait at the same
  /// time get turns one after another, so more connections do not bring as many more guesses.
  std::chrono::milliseconds take_turn(const std::string& key);
  /// An attempt counts from its start, so that a burst is slowed before its first verdict.
  void count_attempt(const std::string& key);
  void forgive(const std::string& key);

 private:
  using Clock = std::chrono::steady_clock;
  struct Record {
    unsigned attempts = 0;
    Clock::time_point expires;
    Clock::time_point last_turn;
  };

  std::mutex mutex_;
  std::unordered_map<std::string, Record> records_;
};

}  // namespace coppice::http
