#pragma once

#include "database/database.hpp"

namespace coppice::replication {

/// Opened::rights, for a target that holds `checkpoint`. It covers the user's name and roles, the design
/// documents and the security object, and whether the user has been given a document that they were refused.
std::string rights_of(const Database& database, JsonView checkpoint);

}  // namespace coppice::replication
