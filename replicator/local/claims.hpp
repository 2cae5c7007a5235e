#pragma once

#include "database/database.hpp"
#include "engine/partial_content.hpp"
#include "replicator/protocol/messages.hpp"

// A database's part in sending attachments by hash first, and their bytes only if the target lacks them.
namespace coppice::replication {

/// For a stored document: opens its attachments if they are small and all here, and else makes them claims.
void open_or_claim_all(const DocumentReader& reader, Document& document);

/// Answers a Fetch of an incomplete parcel.
Fetched fetch_cargo(const Database& database, const Fetch& fetch);

/// Settles the parcels' claims, and takes out those that cannot be stored yet, or at all.
void remove_lacking(const Database& database, StoreParcels& store, Stored& stored);

/// Under which the user's upload with this transfer_id is kept.
PartialName upload_name(const Database& database, std::string_view transfer, uint64_t length);

}  // namespace coppice::replication
