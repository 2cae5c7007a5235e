#include "http/uuids.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <mutex>

#include "support/encoding.hpp"
#include "support/random.hpp"

namespace coppice::http {
namespace {

std::string hex_digits(uint64_t value, int width) {
  char text[24];
  std::snprintf(text, sizeof text, "%0*llx", width, static_cast<unsigned long long>(value));
  return text;
}

/// The algorithms that give ids in rising order.
class OrderedIds {
 public:
  /// A random prefix, then a counter that rises by random steps. The prefix changes when the counter runs
  /// out.
  std::string sequential() {
    const std::string random = random_bytes(2);
    const uint32_t step =
        1 + (static_cast<uint8_t>(random[0]) << 8 | static_cast<uint8_t>(random[1])) % max_step;
    const std::lock_guard lock(mutex_);
    counter_ += step;
    if (prefix_.empty() || counter_ > max_counter) {
      prefix_ = to_hex(random_bytes(13));
      counter_ = step;
    }
    return prefix_ + hex_digits(counter_, 6);
  }

  /// Microseconds since 1970, never twice the same.
  std::string time_prefix() {
    const auto now = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
    const std::lock_guard lock(mutex_);
    last_time_ = std::max(last_time_ + 1, static_cast<uint64_t>(now));
    return hex_digits(last_time_, 14);
  }

 private:
  static constexpr uint32_t max_step = 0xFFE;
  static constexpr uint32_t max_counter = 0xFFFFFF;

  std::mutex mutex_;
  std::string prefix_;
  uint32_t counter_ = 0;
  uint64_t last_time_ = 0;
};

}  // namespace

std::vector<std::string> make_uuids(const Config& config, size_t count) {
  static OrderedIds ordered;
  const std::string algorithm = config.text("uuids", "algorithm");
  const std::string suffix = config.text("uuids", "utc_id_suffix");
  std::vector<std::string> uuids(count);
  for (std::string& uuid : uuids) {
    if (algorithm == "random") {
      uuid = random_uuid();
    } else if (algorithm == "utc_random") {
      uuid = ordered.time_prefix() + to_hex(random_bytes(9));
    } else if (algorithm == "utc_id") {
      uuid = ordered.time_prefix() + suffix;
    } else {
      uuid = ordered.sequential();
    }
  }
  return uuids;
}

}  // namespace coppice::http
