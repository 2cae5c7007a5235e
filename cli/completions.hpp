#pragma once

#include "cli/command.hpp"

namespace coppice::cli {

/// `commands` must outlive it, and is read only when it runs.
Command completions_command(const std::vector<Command>& commands);

}  // namespace coppice::cli
