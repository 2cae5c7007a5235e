#pragma once

#include "cli/data/any_database.hpp"
#include "database/database.hpp"

namespace coppice::cli {

std::unique_ptr<AnyDatabase> local_database(Database database, std::string name);

}  // namespace coppice::cli
