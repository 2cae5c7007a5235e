#pragma once

#include "replicator/specification.hpp"

namespace coppice::cli {

/// Supplies what the URL left out of its login: from the entry for its host in .netrc, or else from
/// COPPICE_USER and COPPICE_PASSWORD.
void complete_login(replication::RemoteAddress& address);

/// Empty if it is not set.
std::string from_environment(const char* name);

}  // namespace coppice::cli
