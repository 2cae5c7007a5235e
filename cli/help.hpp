#pragma once

#include "cli/command.hpp"

namespace coppice::cli {

/// Throws a usage_error, which suggests a command of a like name.
const Command& find_command(std::span<const Command> commands, std::string_view name);

std::string overview(std::span<const Command> commands);
std::string help_for(const Command& command);

/// `commands` must outlive it, and is read only when it runs.
Command help_command(const std::vector<Command>& commands);

}  // namespace coppice::cli
