#pragma once

#include "cli/command.hpp"

// Each command is described, and carried out, in a file of its own. main.cpp lists them.
namespace coppice::cli {

Command serve_command();
Command replicate_command();
Command sync_command();
Command mirror_command();
Command diff_command();
Command import_command();
Command export_command();
Command get_command();
Command put_command();
Command query_command();
Command conflicts_command();
Command resolve_command();
Command refused_command();
Command rejected_command();
Command evict_command();
Command fetch_command();
Command check_command();
Command compact_command();
Command salvage_command();

}  // namespace coppice::cli
