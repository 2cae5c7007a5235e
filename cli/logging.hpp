#pragma once

#include <string>

namespace coppice::cli {

/// Sends the library's log to the end of `file`, or if that is empty, to standard error.
void log_to(const std::string& file);

}  // namespace coppice::cli
