#pragma once

#include "database/database.hpp"
#include "replicator/specification.hpp"

// An app's options for a sync, as docs/embedding.md lists them. These throw Error "bad_request".
namespace coppice::replication {

/// The database is the source unless the sync only pulls, so a sync of both ways pushes first.
Specification parse_sync_options(JsonView options, const Database& database, const Tuning& tuning);

/// `options` with the members of `credentials`, which may be `auth` and `headers`, in place of its own.
Json with_credentials(JsonView options, JsonView credentials);

}  // namespace coppice::replication
