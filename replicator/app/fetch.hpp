#pragma once

#include "database/database.hpp"
#include "replicator/specification.hpp"

// Fetching documents by id, whatever a pull's filter and checkpoint say of them.
namespace coppice::replication {

/// A one-shot replication between the same ends as `pull`.
Specification fetch_specification(Specification pull, const std::vector<std::string>& ids);

/// Once that has completed with `status`: the documents that it refused, or that `database` still lacks.
std::vector<Refusal> not_fetched(const Database& database, const std::vector<std::string>& ids,
                                 const Status& status);

}  // namespace coppice::replication
