#pragma once

#include "replicator/remote/stream_reply.hpp"
#include "replicator/stream/messages.hpp"

namespace coppice::replication {

/// A whole request of the streamed form.
Call stream_call(const RequestMessage& message, std::span<const Parcel> parcels = {},
                 std::span<const Revisions> listed = {});

/// Makes a session's streamed requests to one server. The methods throw Failure, or the Error that it sent.
class StreamClient {
 public:
  /// The arguments must outlive it.
  StreamClient(Connection& connection, const std::string& spool_folder)
      : connection_(connection), spool_folder_(spool_folder) {}

  Connection& connection() const { return connection_; }
  /// The server's, once it has been found to stream.
  const std::string& epoch() const { return epoch_; }
  void set_epoch(std::string epoch) { epoch_ = std::move(epoch); }

  /// Null if the reply is no stream.
  std::unique_ptr<StreamReply> as_stream(const std::shared_ptr<Transfer>& transfer) const;
  Task<std::unique_ptr<StreamReply>> start(const Call& call);
  /// For a reply of one section.
  Task<StreamReply::Section> exchange(const Call& call);

  Task<Fetched> fetch(const Fetch& fetch);
  Task<Stored> store(const StoreParcels& store);
  /// The two halves of `store`, for an upload to put bytes before.
  Call store_call(const StoreParcels& store) const;
  Task<Stored> send(const Call& call, const StoreParcels& store);

 private:
  Connection& connection_;
  const std::string& spool_folder_;
  std::string epoch_;
};

}  // namespace coppice::replication
