#pragma once

#include <memory>

#include "replicator/async/event_loop.hpp"
#include "replicator/endpoint.hpp"
#include "replicator/specification.hpp"

namespace coppice::replication {

/// The arguments must outlive it.
std::shared_ptr<Endpoint> make_bundle_endpoint(EventLoop& loop, const BundleAddress& address,
                                               const Specification& specification);

}  // namespace coppice::replication
