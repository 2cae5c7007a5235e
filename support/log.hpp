#pragma once

#include <functional>
#include <string_view>

namespace coppice {

enum class LogLevel { debug, info, warning, error, off };

using LogSink = std::function<void(LogLevel, std::string_view)>;

/// The library prints nothing until its host sets a sink, which any thread may then call.
void set_log_sink(LogSink sink);
void set_log_level(LogLevel lowest);
bool log_enabled(LogLevel level);

/// Control characters are escaped, so users' text cannot forge a line.
void write_log(LogLevel level, std::string_view message);

}  // namespace coppice
