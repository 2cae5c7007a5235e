#pragma once

#include "database/database.hpp"
#include "replicator/protocol/messages.hpp"

// A database's answers to a replication, whether that runs in this process or at the other end of a stream.
// They wait for the disk, and follow the same rules as any other access by the database's user.
namespace coppice::replication {

Opened describe_database(const Database& database, const Open& open);
void save_checkpoint(const Database& database, const SaveCheckpoint& save);
Missing find_missing(const Database& database, const Diff& diff);
/// Stops after about `max_bytes` of bodies.
Fetched fetch_revisions(const Database& database, const Fetch& fetch, uint64_t max_bytes);
Stored store_revisions(const Database& database, StoreParcels store);

}  // namespace coppice::replication
