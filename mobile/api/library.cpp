// What belongs to the library as a whole: its description and its log.
#include <array>
#include <deque>
#include <mutex>

#include "database/salvage.hpp"
#include "mobile/api/callbacks.hpp"
#include "support/json_writer.hpp"
#include "support/log.hpp"

namespace coppice::mobile {
namespace {

/// Past this many lines that wait for a slow listener, the newest are dropped.
constexpr size_t max_waiting_lines = 1000;
/// In the order of LogLevel.
constexpr std::array<std::string_view, 4> level_names = {"debug", "info", "warning", "error"};

LogLevel level_named(std::string_view name) {
  const auto* const found = std::find(level_names.begin(), level_names.end(), name);
  if (found == level_names.end()) throw bad_request("The level must be debug, info, warning or error.");
  return static_cast<LogLevel>(found - level_names.begin());
}

/// Lines are written under locks, and on the committing thread too, so they are queued for the listener.
class LogHook final : public Worker {
 public:
  LogHook(LogLevel lowest, Listener listener) : lowest_(lowest), listener_(std::move(listener)) {}
  ~LogHook() override {
    const std::lock_guard lock(hooks().mutex);
    std::erase(hooks().all, this);
    apply_lowest_level();
  }
  LogHook(const LogHook&) = delete;
  LogHook& operator=(const LogHook&) = delete;

 private:
  /// The mutex guards each one's lines too.
  struct Hooks {
    std::mutex mutex;
    std::vector<LogHook*> all;
  };

  static Hooks& hooks() {
    static auto* const hooks = new Hooks;
    return *hooks;
  }

  static void apply_lowest_level() {
    LogLevel lowest = LogLevel::off;
    for (const LogHook* hook : hooks().all) lowest = std::min(lowest, hook->lowest_);
    set_log_level(lowest);
  }

  static void distribute(LogLevel level, std::string_view message) {
    const std::lock_guard lock(hooks().mutex);
    for (LogHook* hook : hooks().all) {
      if (level < hook->lowest_ || hook->lines_.size() >= max_waiting_lines) continue;
      hook->lines_.push_back(
          json_object({{"level", level_names[static_cast<size_t>(level)]}, {"message", message}}));
      hook->wake();
    }
  }

  void start() override {
    set_log_sink(distribute);
    const std::lock_guard lock(hooks().mutex);
    hooks().all.push_back(this);
    apply_lowest_level();
  }

  bool step() override {
    std::unique_lock lock(hooks().mutex);
    if (lines_.empty()) return false;
    const Json line = std::move(lines_.front());
    lines_.pop_front();
    lock.unlock();
    listener_.call(line.text());
    return true;
  }

  void fail(const Error& error) override { listener_.call(error_json(error).text()); }

  const LogLevel lowest_;
  const Listener listener_;
  std::deque<Json> lines_;
};

}  // namespace
}  // namespace coppice::mobile

using namespace coppice;
using namespace coppice::mobile;

char* coppice_about(coppice_error** error) {
  return guarded(error, [] {
    return give(json_object({{"version", COPPICE_VERSION}, {"javascript", COPPICE_JAVASCRIPT != 0}}));
  });
}

char* coppice_salvage(const char* damaged_folder, const char* new_folder, coppice_error** error) {
  return guarded(error, [&] {
    return give(to_json(salvage(std::string(text_argument(damaged_folder, "damaged_folder")),
                                std::string(text_argument(new_folder, "new_folder")),
                                [](const SalvagedDatabase& /*so_far*/) {})));
  });
}

coppice_hook* coppice_log(const char* level, coppice_listener listener, coppice_error** error) {
  Listener owned(listener);
  return guarded(error, [&] {
    require(owned.exists(), "listener.call");
    const auto hook = std::make_shared<LogHook>(level_named(text_argument(level, "level")), std::move(owned));
    return static_cast<coppice_hook*>(Hook::install(hook, nullptr));
  });
}
