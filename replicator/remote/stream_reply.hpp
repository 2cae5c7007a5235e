#pragma once

#include "replicator/remote/connection.hpp"
#include "replicator/stream/codec.hpp"

namespace coppice::replication {

/// A streamed reply as it arrives, decoded on the pool.
class StreamReply {
 public:
  /// A message, with the records that came before it.
  struct Section {
    std::vector<Revisions> listed;
    std::vector<Parcel> parcels;
    Json message;
  };

  /// `connection` must outlive it.
  StreamReply(Connection& connection, std::shared_ptr<Transfer> transfer, std::string spool_folder)
      : connection_(connection),
        transfer_(std::move(transfer)),
        reader_({.spool_folder = std::move(spool_folder)}) {}

  /// Throws Failure if the reply is damaged or ends first, and the Error that the server sent, if it did.
  Task<Section> next();
  /// Waits for the end mark, which also frees the connection for another request.
  Task<> finish();

 private:
  bool decode(std::string_view bytes, Section& section);

  Connection& connection_;
  std::shared_ptr<Transfer> transfer_;
  StreamReader reader_;
  size_t section_items_ = 0;
};

}  // namespace coppice::replication
