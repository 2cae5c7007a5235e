#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/document.hpp"
#include "replicator/protocol/checkpoint.hpp"

// What the state machine asks of the two endpoints, and what they answer. Every request may be repeated.
namespace coppice::replication {

enum class Side { source, target };

/// Revisions of one document, by name.
struct Revisions {
  std::string id;
  std::vector<RevId> revs;
  /// Leaves that the target holds, whose attachments need not be sent again.
  std::vector<RevId> possible_ancestors;
};

/// The attachments of one revision that the target lacks. Their bytes travel end to end, as one transfer.
struct Cargo {
  /// Places in Document::attachments, ascending.
  std::vector<size_t> attachments;
  /// How many of those bytes the target has kept from a transfer that broke off.
  uint64_t offset = 0;
  /// That transfer's connection is still open, and may hand over more.
  bool is_arriving = false;
};

/// One revision with its history and body.
struct Parcel {
  Document document;
  /// Ancestors that were cut off the end of the history because the target seems to hold them.
  uint64_t omitted_ancestors = 0;
  /// Set once it is known which of its attachments must be sent.
  std::optional<Cargo> cargo;

  uint64_t attachment_bytes() const;
  /// About its size as JSON.
  uint64_t weight() const;
  bool travels_alone() const { return attachment_bytes() > limits::batched_attachment_bytes; }
  bool has_stubs() const;
};

/// Asks the source for the code of the filter function, which is part of the checkpoint's id.
struct ReadFilter {};
struct FilterCode {
  std::string text;
};

/// Asks the source for the next page of its changes. Once a live feed has caught up, it waits for one.
struct ReadChanges {
  /// Missing for the beginning.
  Json since;
  /// The streamed form: send the revisions themselves where that is cheap, and none that the target sent.
  bool carry = false;
  /// With `carry`: what the target sent in earlier runs, and its epoch, under which it sends in this one.
  Deliveries echoes;
  std::string target_epoch;

  bool operator==(const ReadChanges&) const = default;
};
struct ChangesPage {
  std::vector<Revisions> listed;
  std::vector<Parcel> carried;
  /// Revisions left out because they came from the target.
  uint64_t echoes = 0;
  Json last_seq;
  std::optional<uint64_t> pending;
  bool caught_up = false;
  /// The next page must not be read until this one, and all before it, are on the target.
  bool holds_back_next = false;
  /// Documents that the user may no longer see, as of the end of the page.
  std::vector<std::string> withdrawn;
};

struct Open {
  Side side = Side::source;
  /// Ids of local documents, without "_local/". Empty to read none.
  std::string checkpoint_id;
  std::string reverse_checkpoint_id;
  bool create = false;
  /// The likely first ReadChanges, which a remote source can start on without another round trip.
  std::optional<ReadChanges> expected_feed;
};
struct Opened {
  bool streams = false;
  /// With `streams`: the first names the database, and the second changes whenever it may have been restored.
  std::string instance;
  std::string epoch;
  Json checkpoint;
  Json reverse_checkpoint;
  /// From a target: as in Stored, for the conflicts that already stand.
  std::vector<Revisions> missing_bases;
  /// From a target: text that changes when it may judge the user's revisions otherwise. It may be left empty
  /// while its checkpoint lists no refusals.
  std::string rights;
};

/// Asks the target which of these it lacks.
struct Diff {
  std::vector<Revisions> changes;
};
struct Missing {
  std::vector<Revisions> changes;
};

/// Asks the source for revisions, or for the leaves that have since replaced them.
struct Fetch {
  std::vector<Revisions> changes;
  /// One document, by whatever means can carry attachments of any size.
  bool alone = false;
  /// These very revisions, which the target needs as the bases of merges. The source may well not have them.
  bool bases = false;
  /// The streamed form: large attachments come as claims.
  bool by_hash = false;
  /// With `alone`: the one revision that is wanted, of which only the cargo is missing.
  std::optional<Parcel> incomplete;
};
struct Fetched {
  std::vector<Parcel> parcels;
  /// Their cargo is still to be fetched.
  std::vector<Parcel> incomplete;
  /// Not reached, to keep the reply small.
  std::vector<Revisions> remaining;
  /// To be asked for alone.
  std::vector<Revisions> separate;
  std::vector<Refusal> refusals;
};

/// Asks the target to store revisions durably.
struct StoreParcels {
  std::vector<Parcel> parcels;
  /// They were carried by the feed, so the target may hold them already.
  bool unchecked = false;
  std::string source_epoch;
  /// They answer a Fetch of bases, so they are no changes, and are not counted.
  bool bases = false;
  /// Content that the target lacks stays at the source. Only a local endpoint sets this, for itself.
  bool leaves_attachments = false;
};
/// A revision that was not stored, because the target lacks content that it claims.
struct Lack {
  std::string id;
  RevId rev;
  Cargo cargo;
};
struct Stored {
  std::vector<Refusal> refusals;
  std::vector<Lack> lacking;
  /// Not stored, because the target lacks the ancestors that were cut. Each has one revision.
  std::vector<Revisions> gaps;
  /// Old revisions whose bodies the target's merge rules need.
  std::vector<Revisions> missing_bases;
  /// With refusals, from a target that left Opened::rights empty.
  std::string rights;
  /// The last two are known only in the streamed form.
  uint64_t already_held = 0;
  SequenceRanges sequences;
};

/// Fails as `diverged` unless the side's copy has reached `previous`.
struct SaveCheckpoint {
  Side side = Side::source;
  std::string id;
  Json checkpoint;
  Stamp previous;
};
struct Saved {
  /// The withdrawn documents that a local database purged once the checkpoint was safe.
  uint64_t purged = 0;
};

enum class FailureKind {
  /// A lost connection, a busy or broken server, or a reply that made no sense.
  transient,
  /// The request or its reply is past a limit.
  too_large,
  /// Something in the request is unacceptable, such as one of its documents.
  rejected,
  missing_stub,
  missing_database,
  /// The user may not do this.
  denied,
  /// The database is no longer the one that was opened: it was recreated, or may have been restored.
  diverged,
  fatal,
};

/// Endpoints throw this.
struct Failure {
  FailureKind kind = FailureKind::fatal;
  Error error;
  Milliseconds retry_after = 0;
  /// Set if a connection that was working broke: the bytes that this request had moved on it.
  std::optional<uint64_t> cut_after;
  /// Part of the work was done, and will not have to be done again.
  bool made_progress = false;
};

using Request = std::variant<ReadFilter, Open, ReadChanges, Diff, Fetch, StoreParcels, SaveCheckpoint>;
using Outcome = std::variant<FilterCode, Opened, ChangesPage, Missing, Fetched, Stored, Saved, Failure>;

Side side_of(const Request& request);

/// The exception being handled, which may be an Error from a local database.
Failure current_failure();

/// For a revision that the source listed, but no longer has.
Refusal vanished(std::string id, RevId rev);
bool has_vanished(const Refusal& refusal);

/// The Error for FailureKind::diverged.
Error diverged_error();

}  // namespace coppice::replication
