#include "replicator/custody/custodian.hpp"

#include <unordered_set>

#include "database/folder.hpp"
#include "replicator/protocol/refused_list.hpp"

namespace coppice::replication {
namespace {

const Address& address_of(const Specification& specification, Side side) {
  return side == Side::source ? specification.source : specification.target;
}

const Address& other_address(const Specification& specification, Side side) {
  return side == Side::source ? specification.target : specification.source;
}

/// The documents of which the target lacked nothing, or lacks only what it will fetch.
std::vector<Revisions> held_in_part(const Diff& diff, const Missing& missing) {
  std::unordered_set<std::string_view> lacking;
  for (const Revisions& change : missing.changes) lacking.insert(change.id);
  std::vector<Revisions> held;
  for (const Revisions& change : diff.changes) {
    if (change.revs.size() > 1 || !lacking.contains(change.id)) held.push_back(change);
  }
  return held;
}

std::vector<Revisions> revisions_of(const StoreParcels& store) {
  std::vector<Revisions> revisions;
  for (const Parcel& parcel : store.parcels)
    revisions.push_back({parcel.document.id, {parcel.document.rev()}});
  return revisions;
}

/// Whether a push finds the peer's copy of either checkpoint behind ours. A run that ended between the two
/// saves looks the same, which only keeps documents for longer.
bool has_fallen_behind(const Opened& peer, const Opened& own) {
  return !Stamp::of(own.checkpoint).is_reached_by(peer.checkpoint) ||
         (peer.streams &&
          Stamp::of(peer.reverse_checkpoint).counter < Stamp::of(own.reverse_checkpoint).counter);
}

}  // namespace

bool Custodian::is_wanted(const Specification& specification, Side side) {
  const auto* const local = std::get_if<LocalAddress>(&address_of(specification, side));
  // A member sees only part of a database, and a bundle may be a moment from being thrown away.
  return specification.custody != Custody::none && local && local->user.is_server_admin() &&
         !std::holds_alternative<BundleAddress>(other_address(specification, side));
}

Task<> Custodian::before(const Request& request) {
  if (const auto* read = std::get_if<ReadChanges>(&request); read && !session_.record)
    co_await begin_session(*read);
  const auto* const save = std::get_if<SaveCheckpoint>(&request);
  if (!save || save->side != side_ || !session_.record) co_return;
  // The feed will not come by again, so this must not be lost once the checkpoint is saved.
  const auto save_record = [record = session_.record] { record->save(); };
  co_await loop_.offload(save_record);
}

Task<> Custodian::begin_session(const ReadChanges& read) {
  const uint64_t session = sessions_ended_;
  const auto open = [this, copy = session_, &read] { return open_record(copy, read.since); };
  std::shared_ptr<PeerRecord> record = co_await loop_.offload(open);
  if (session == sessions_ended_) session_.record = last_record_ = std::move(record);
}

std::shared_ptr<PeerRecord> Custodian::open_record(const Session& session, const Json& since) const {
  const Opened& own = session.own;
  const Opened& peer = session.peer;
  const auto& local = std::get<LocalAddress>(address_of(specification_, side_));
  const std::optional<Database> database = local.folder->find(local.name);
  if (!database) throw missing_database_failure(local.name);
  std::shared_ptr<PeerRecord> record = PeerRecord::open(*database, other_address(specification_, side_));
  record->meet(peer);
  if (!pulls()) {
    if (has_fallen_behind(peer, own)) record->note_restore();
    // The start is earlier than the record says if the peer has gone back in time.
    tell_push(*record, peer.epoch, since, *session.refused);
  } else if (!own.checkpoint["target_only"].is_true() &&
             !Stamp::of(own.checkpoint).is_reached_by(peer.checkpoint)) {
    // The source's copy of a checkpoint is saved first, so only a restore puts it behind.
    record->note_restore();
  } else if (purges() && since == Json(own.checkpoint["source_last_seq"])) {
    // The last run may have ended between saving this checkpoint and acting on it.
    record->withdraw(withdrawn_in(own.checkpoint));
  }
  record->save();
  return record;
}

Task<> Custodian::after(const Request& request, Outcome& outcome) {
  if (const auto* opened = std::get_if<Opened>(&outcome); opened && !session_.record)
    (side_of(request) == side_ ? session_.own : session_.peer) = *opened;
  const std::shared_ptr<PeerRecord> record = session_.record;
  if (!record) co_return;
  if (pulls()) co_await note_pull(record, request, outcome);

  // Purging waits for the checkpoint. A source that is asked from an earlier one, after access has returned,
  // sees no change and would never send the document again.
  const auto* const save = std::get_if<SaveCheckpoint>(&request);
  if (!save || save->side != side_ || !purges()) co_return;
  const std::vector<std::string> ids = withdrawn_in(save->checkpoint);
  if (ids.empty() && !record->has_withdrawn()) co_return;
  const auto withdraw = [&] { return record->withdraw(ids); };
  std::get<Saved>(outcome).purged = co_await loop_.offload(withdraw);
}

Task<> Custodian::note_pull(std::shared_ptr<PeerRecord> record, const Request& request,
                            const Outcome& outcome) {
  if (const auto* page = std::get_if<ChangesPage>(&outcome); page && record->has_withdrawn()) {
    const auto reinstate = [&] { record->reinstate(*page); };
    co_await loop_.offload(reinstate);
  }
  std::vector<Revisions> held;
  const auto* const stored = std::get_if<Stored>(&outcome);
  if (stored) {
    record->add_pulled(stored->sequences);
    if (stored->already_held > 0) held = revisions_of(std::get<StoreParcels>(request));
  } else if (const auto* missing = std::get_if<Missing>(&outcome)) {
    held = held_in_part(std::get<Diff>(request), *missing);
  }
  const bool saves = !specification_.use_checkpoints && (stored || !held.empty());
  if (held.empty() && !saves) co_return;
  const auto note = [&] {
    record->add_listed(held);
    if (saves) record->save();
  };
  co_await loop_.offload(note);
}

void Custodian::follow(const Status& status) {
  if (pulls() || (session_.through_seq == status.through_seq && session_.refused == status.refused)) return;
  session_.through_seq = status.through_seq;
  session_.refused = status.refused;
  if (session_.record) tell_push(*session_.record, session_.peer.epoch, status.through_seq, *status.refused);
}

void Custodian::tell_push(PeerRecord& record, std::string_view epoch, const Json& through_seq,
                          const RefusedList& refused) const {
  if (specification_.since_seq.exists() || !Holdings::can_judge(specification_.selection)) return;
  // Nothing is known while there are refusals that the list has no room for.
  Holdings::Push push{specification_.selection, refused.unlisted() > 0 ? "" : through_seq.view().string()};
  for (Refusal& refusal : refused.rows()) push.refused.insert(std::move(refusal.id));
  record.set_push(epoch, std::move(push));
}

void Custodian::end_session() {
  session_ = {};
  ++sessions_ended_;
}

}  // namespace coppice::replication
