#pragma once

#include <memory>

#include "replicator/endpoint.hpp"
#include "replicator/remote/http_client.hpp"

namespace coppice::replication {

/// A database on a server. It uses the streamed form if the server has it, and CouchDB's protocol otherwise
/// and for what the stream leaves to it. The arguments must outlive it.
std::shared_ptr<Endpoint> make_remote_endpoint(EventLoop& loop, HttpClient& client,
                                               const RemoteAddress& address,
                                               const Specification& specification);

}  // namespace coppice::replication
