#include "http/auth/password_checker.hpp"

#include "support/digest.hpp"
#include "support/error.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace coppice::http {
namespace {

/// About 100 bytes each.
constexpr size_t max_verdicts = 100'000;
/// Each check takes a tenth of a second or more, so these are already long waits.
constexpr size_t max_ordinary_backlog = 1024;
constexpr size_t max_suspect_backlog = 32;

}  // namespace

PasswordChecker::PasswordChecker()
    : key_salt_(random_bytes(16)), ordinary_lane_(core_count()), suspect_lane_(1) {}

PasswordChecker::~PasswordChecker() { stopping_ = true; }

std::string PasswordChecker::key_for(const PasswordHash& hash, std::string_view password) const {
  const std::string stored = hash.str();
  return digest(DigestKind::sha256, concat(key_salt_, stored.size(), ':', stored, password));
}

std::optional<bool> PasswordChecker::recall(const PasswordHash& hash, std::string_view password) {
  const std::string key = key_for(hash, password);
  const std::lock_guard lock(mutex_);
  if (right_.contains(key)) return true;
  if (wrong_.contains(key)) return false;
  return std::nullopt;
}

bool PasswordChecker::check(const PasswordHash& hash, const std::string& password, Lane lane,
                            OnVerdict on_verdict) {
  std::string key = key_for(hash, password);
  const std::lock_guard lock(mutex_);
  if (const auto running = under_way_.find(key); running != under_way_.end()) {
    running->second.push_back(std::move(on_verdict));
    return false;
  }
  if (lane == Lane::suspect && suspect_lane_.backlog() >= max_suspect_backlog) {
    throw Error("too_many_requests", "Too many wrong passwords. Try again shortly.");
  }
  if (lane == Lane::ordinary && ordinary_lane_.backlog() >= max_ordinary_backlog) {
    throw Error("service_unavailable", "Too many users are signing in. Try again shortly.");
  }
  under_way_[key].push_back(std::move(on_verdict));
  (lane == Lane::suspect ? suspect_lane_ : ordinary_lane_).post([this, key = std::move(key), hash, password] {
    if (!stopping_) conclude(key, hash.verify(password));
  });
  return true;
}

void PasswordChecker::conclude(const std::string& key, bool matches) {
  std::vector<OnVerdict> waiting;
  {
    const std::lock_guard lock(mutex_);
    std::unordered_set<std::string>& verdicts = matches ? right_ : wrong_;
    if (verdicts.size() >= max_verdicts) verdicts.clear();
    verdicts.insert(key);
    waiting = std::move(under_way_.extract(key).mapped());
  }
  for (const OnVerdict& on_verdict : waiting) on_verdict(matches);
}

}  // namespace coppice::http
