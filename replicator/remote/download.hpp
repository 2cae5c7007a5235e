#pragma once

#include "replicator/remote/connection.hpp"

namespace coppice::replication {

/// Fetches a parcel's cargo from any server, an attachment at a time, and goes on by Range wherever a
/// connection breaks. What was joined from several replies is checked against its hash. False, with the
/// parcel as it was, if the server does not give the bytes that the parcel describes. Throws Failure, having
/// kept the bytes so far with the specification's `keeper`.
Task<bool> download_cargo(Connection& connection, const Specification& specification, Parcel& parcel);

}  // namespace coppice::replication
