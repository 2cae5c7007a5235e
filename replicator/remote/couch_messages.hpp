#pragma once

#include "engine/document_json.hpp"
#include "replicator/remote/connection.hpp"

// The requests of CouchDB's replication protocol, and the reading of their replies. Nothing here does I/O.
// Readers take outside input, and throw Error "bad_request" for what does not have the right shape.
namespace coppice::replication {

Call create_call(JsonView parameters);

struct ChangesQuery {
  Json since;
  size_t limit = 0;
  /// Wait for a change, if there is none.
  bool wait = false;
  Milliseconds heartbeat = 0;
};
Call changes_call(const ChangesQuery& query, const Selection& selection);
ChangesPage read_changes(JsonView reply, size_t limit);

Call revs_diff_call(const Diff& diff);
Missing read_revs_diff(JsonView reply);

/// What is sent for a revision that has been superseded.
enum class Superseded { latest_leaves, itself };
Call bulk_get_call(const std::vector<Revisions>& wanted, AttachmentForm form, Superseded superseded);
/// What a `_bulk_get` brought, and what it leaves to do.
struct BulkResult {
  std::vector<Parcel> parcels;
  /// Their new attachments are small enough to come in a second `_bulk_get`.
  std::vector<Revisions> with_small_attachments;
  /// They have large ones, which are their cargo.
  std::vector<Parcel> incomplete;
  /// The reply did not account for them.
  std::vector<Revisions> separate;
};
BulkResult read_bulk_get(JsonView reply, const std::vector<Revisions>& wanted);

/// There must be at most limits::revisions_in_url revisions.
Call open_revs_call(const Revisions& wanted);
/// For JSON with stubs: these very revisions, or with none, the leaves.
Call describe_call(std::string_view id, std::vector<RevId> revs);
/// Those of `wanted` that are in the history of none of `documents`.
std::vector<RevId> unanswered(const Revisions& wanted, std::span<const Document> documents);

Call store_call(const StoreParcels& store);
/// The refusals in a reply of `_bulk_docs`.
std::vector<Refusal> read_bulk_docs(JsonView reply);

}  // namespace coppice::replication
