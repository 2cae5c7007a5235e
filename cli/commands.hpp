#pragma once

#include "cli/command.hpp"

// Each command is described, and carried out, in a file of its own. main.cpp lists them.
namespace coppice::cli {

Command serve_command();
Command replicate_command();
Command sync_command();
Command mirror_command();
Command diff_command();

}  // namespace coppice::cli
