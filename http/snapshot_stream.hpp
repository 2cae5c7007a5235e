#pragma once

#include "http/response.hpp"

namespace coppice::http {

/// A body that is read from one snapshot throughout, and never waits.
class SnapshotStream : public BodyStream {};

/// A cluster's snapshots last only minutes. So if `stream` is a SnapshotStream, and its client turns out to
/// be slow, the rest of it is written to a file in `spool_folder` and sent from there.
std::unique_ptr<BodyStream> outrun_slow_client(std::unique_ptr<BodyStream> stream,
                                               const std::string& spool_folder);

}  // namespace coppice::http
