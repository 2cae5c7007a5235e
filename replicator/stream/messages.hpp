#pragma once

#include "replicator/specification.hpp"

// The JSON messages of the streamed form, each written beside its reading. Readers throw Error "bad_request".
namespace coppice::replication {

/// A reply that goes on with the database's changes.
struct FeedOptions {
  ReadChanges start;
  Selection selection;
  bool live = false;
  size_t page_documents = Tuning().batch_documents;
  size_t page_bytes = Tuning().batch_bytes;
  /// Pages start at this size, and grow to `page_bytes` as the reply goes on. 0 starts at once with that.
  size_t first_page_bytes = 0;
  Milliseconds heartbeat = limits::heartbeat;
};

struct OpenMessage {
  Open open;
  std::optional<FeedOptions> feed;
};

/// A request's first record. If `epoch` is not empty, and not the database's, the request fails as
/// "diverged".
struct RequestMessage {
  std::string epoch;
  /// A StoreParcels has no parcels here, and a Fetch no changes: they are the records that follow.
  std::variant<OpenMessage, StoreParcels, SaveCheckpoint, Fetch> ask;
};
Json to_message(const RequestMessage& request);
RequestMessage read_request(JsonView message);

Json to_message(const Opened& opened);
Opened read_opened(JsonView message);

/// Ends a page, whose revisions are the records before it.
Json to_message(const ChangesPage& page);
void read_page_end(JsonView message, ChangesPage& page);

/// Its gaps are the records before it.
Json to_message(const Stored& stored);
void read_stored(JsonView message, Stored& stored);

/// Its parcels, and the changes that remain, are the records before it.
Json to_message(const Fetched& fetched);
void read_fetched(JsonView message, Fetched& fetched);

/// Ends a reply that failed after it had begun.
Json to_message(const Error& error);
std::optional<Error> read_error(JsonView message);

}  // namespace coppice::replication
