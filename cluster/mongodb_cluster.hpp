#pragma once

#include <memory>
#include <string>

#include "engine/cluster.hpp"

namespace coppice::mongodb {

/// Joins the nodes that keep their data in the MongoDB database that `url` names, by default "coppice". The
/// first one makes the collections, and shards them if it is behind mongos. Throws Error "bad_request" for a
/// URL or a server that cannot be used, "service_unavailable" or "store_error".
std::shared_ptr<Cluster> join_cluster(const std::string& url);

}  // namespace coppice::mongodb
