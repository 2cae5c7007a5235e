#pragma once

#include "database/database.hpp"
#include "replicator/specification.hpp"

// What a push from `database` has yet to send, as far as this side knows. These need no network.
namespace coppice::replication {

struct Unpushed {
  std::vector<std::string> ids;
  bool has_more = false;
};

/// Up to `limit` documents that changed after `through_seq`, or if that is missing, after the last
/// checkpoint. Left out are those that the filter refuses, and those that came from the same peer.
Unpushed find_unpushed(const Database& database, const Specification& push, JsonView through_seq,
                       size_t limit);

/// What a push or a pull had been refused at its last checkpoint.
RefusedList saved_refusals(const Database& database, const Specification& specification);

/// The document's latest change. Throws Error "not_found", or "filtered" if the push leaves it out.
Sequence sequence_to_push(const Database& database, const Specification& push, std::string_view id);

}  // namespace coppice::replication
