#pragma once

#include "http/services.hpp"
#include "support/json_writer.hpp"

namespace coppice::http {

/// Appends an element of `_active_tasks` for each replication.
void write_replication_tasks(JsonWriter& writer, Services& services);

}  // namespace coppice::http
