#pragma once

#include <string>

#include "support/json.hpp"

namespace coppice {

class DocumentStore;

/// CouchDB's description of a database: the answer to `GET /db`, and the `info` that scripts get.
Json database_info(const DocumentStore& store);

/// Replicators compare this between requests, to notice a database that was deleted and made again.
std::string instance_start_time(const DocumentStore& store);

}  // namespace coppice
