#pragma once

#include "database/database.hpp"
#include "replicator/specification.hpp"

// The server on which a local database leaves attachments.
namespace coppice::replication {

/// If either direction leaves attachments, its target can fetch them for as long as its folder is open.
void add_attachment_origin(const Specification& specification);

/// Saves the server's URL and the user's name, but no secret, for programs that open the database later.
void note_attachment_origin(const Database& database, const RemoteAddress& origin);
std::optional<RemoteAddress> noted_attachment_origin(const Database& database);

}  // namespace coppice::replication
