#pragma once

#include "cli/data/remote_database.hpp"

// What `/db/_conflicts` does, by the requests that CouchDB has.
namespace coppice::cli {

/// It reads the whole changes feed.
void list_couch_conflicts(RemoteDatabase& database, FunctionRef<bool(JsonView summary)> visit);
Json couch_conflict(RemoteDatabase& database, const std::string& id);
/// CouchDB has no commit for several revisions. The choice is saved first, so a failure loses no side.
RevId resolve_couch_conflict(RemoteDatabase& database, const std::string& id, JsonView resolution);

}  // namespace coppice::cli
