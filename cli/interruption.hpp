#pragma once

#include <chrono>
#include <optional>

namespace coppice::cli {

/// From now on the first Ctrl-C or SIGTERM only asks the command to stop where it is safe to. A second ends
/// the program at once, as the first does for a command that never calls this.
void catch_interruption();

/// Any thread may call these.
bool is_interrupted();
/// Throws Error "interrupted", which ends the program with Exit::interrupted.
void throw_if_interrupted();

/// Sleeps, after catch_interruption, until Ctrl-C, `limit` or `wake`. A wake that came first is not lost.
void nap(std::optional<std::chrono::milliseconds> limit);
void wake();

}  // namespace coppice::cli
