#include "support/log.hpp"

#include <atomic>
#include <mutex>
#include <string>

#include "support/encoding.hpp"

namespace coppice {
namespace {

std::mutex sink_mutex;
LogSink current_sink;
std::atomic<LogLevel> lowest_level = LogLevel::info;

}  // namespace

void set_log_sink(LogSink sink) {
  const std::lock_guard lock(sink_mutex);
  current_sink = std::move(sink);
}

void set_log_level(LogLevel lowest) { lowest_level = lowest; }

bool log_enabled(LogLevel level) { return level >= lowest_level.load(std::memory_order_relaxed); }

void write_log(LogLevel level, std::string_view message) {
  if (!log_enabled(level)) return;
  std::string line;
  for (const char character : message) {
    if (static_cast<uint8_t>(character) < 0x20 || character == 0x7F) {
      line += "\\x";
      append_hex(line, {&character, 1});
    } else {
      line += character;
    }
  }
  const std::lock_guard lock(sink_mutex);
  if (current_sink) current_sink(level, line);
}

}  // namespace coppice
