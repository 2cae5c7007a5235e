#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "database/password.hpp"
#include "support/thread_pool.hpp"

namespace coppice::http {

/// Verifies passwords on threads of its own, each against each hash only once. A verdict is filed under the
/// hash as well as the password, so none outlives a change of password. Any thread may call any method.
class PasswordChecker {
 public:
  /// Clients that keep failing share one thread and a short queue, so that they hold up nobody else.
  enum class Lane { ordinary, suspect };
  using OnVerdict = std::function<void(bool matches)>;

  PasswordChecker();
  /// Checks that have not begun are dropped.
  ~PasswordChecker();

  std::optional<bool> recall(const PasswordHash& hash, std::string_view password);
  /// Calls `on_verdict` on another thread. Returns false if it only joined a check that was under way. Throws
  /// Error "service_unavailable" or "too_many_requests" if the lane is full.
  bool check(const PasswordHash& hash, const std::string& password, Lane lane, OnVerdict on_verdict);

 private:
  std::string key_for(const PasswordHash& hash, std::string_view password) const;
  void conclude(const std::string& key, bool matches);

  const std::string key_salt_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  /// Apart, so that a flood of wrong guesses cannot push out the right ones.
  std::unordered_set<std::string> right_;
  std::unordered_set<std::string> wrong_;
  std::unordered_map<std::string, std::vector<OnVerdict>> under_way_;
  ThreadPool ordinary_lane_;
  ThreadPool suspect_lane_;
};

}  // namespace coppice::http
