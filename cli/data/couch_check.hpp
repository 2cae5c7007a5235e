#pragma once

#include "cli/data/remote_database.hpp"

namespace coppice::cli {

/// What CouchDB's API lets a client verify: that every leaf and attachment can be read, that the feed, the
/// listing and the counts agree, and that each view answers. The result is as AnyDatabase::check gives it.
Json check_from_outside(RemoteDatabase& database, ProgressLine& progress);

}  // namespace coppice::cli
