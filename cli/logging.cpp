#include "cli/logging.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "support/log.hpp"

namespace coppice::cli {

void log_to(const std::string& file) {
  spdlog::sink_ptr sink = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  if (!file.empty()) sink = std::make_shared<spdlog::sinks::basic_file_sink_mt>(file);
  const auto logger = std::make_shared<spdlog::logger>("coppice", std::move(sink));
  logger->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ [%l] %v", spdlog::pattern_time_type::utc);
  // The library has already filtered by level.
  logger->set_level(spdlog::level::debug);
  logger->flush_on(spdlog::level::debug);
  set_log_sink([logger](LogLevel level, std::string_view message) {
    constexpr spdlog::level::level_enum levels[] = {spdlog::level::debug, spdlog::level::info,
                                                    spdlog::level::warn, spdlog::level::err,
                                                    spdlog::level::off};
    logger->log(levels[static_cast<size_t>(level)], spdlog::string_view_t(message.data(), message.size()));
  });
}

}  // namespace coppice::cli
