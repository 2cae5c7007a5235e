#pragma once

#include <map>

#include "replicator/protocol/link_share.hpp"
#include "replicator/remote/resumption.hpp"
#include "replicator/remote/stream_client.hpp"

namespace coppice::replication {

/// Stores revisions with large attachments on a Coppice server. Only the content that it lacks is sent, from
/// the byte that it has reached.
class Uploader {
 public:
  /// `client` must outlive it.
  explicit Uploader(StreamClient& client) : client_(client) {}

  /// For a parcel that travels alone.
  Task<Stored> store(const StoreParcels& store);

 private:
  struct Upload;

  Task<Stored> run(Upload& upload);
  /// These give the outcome, or nothing if there is more to send.
  Task<std::optional<Stored>> offer(Upload& upload);
  Task<std::optional<Stored>> resume(Upload& upload, uint64_t sent_from);
  Task<std::optional<Stored>> send(Upload& upload);

  StreamClient& client_;
  /// A proxy that reads requests whole passes on nothing of one that is cut off, and then they must be
  /// shorter.
  LinkShare request_bytes_;
  /// By revision: where the request began that did not come back.
  std::map<std::pair<std::string, RevId>, uint64_t> interrupted_;
};

}  // namespace coppice::replication
