#pragma once

#include <string>

#include "support/json.hpp"

namespace coppice {

class Database;
class DocumentStore;

/// CouchDB's description of a database: the answer to `GET /db`, and the `info` that scripts get. A
/// restricted member gets the counts of what they may read, and no sizes.
Json database_info(const Database& database);

/// Replicators compare this between requests, to notice a database that was deleted and made again.
std::string instance_start_time(const DocumentStore& store);

}  // namespace coppice
