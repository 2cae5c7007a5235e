#pragma once

#include "replicator/async/event_loop.hpp"
#include "replicator/custody/peer_record.hpp"

namespace coppice::replication {

/// Keeps the PeerRecord of a replication's local side, from the requests and outcomes that its Driver passes
/// on. It is for the event loop. A task that throws fails its request.
class Custodian {
 public:
  /// Whether that side is a database whose record the replication should keep.
  static bool is_wanted(const Specification& specification, Side side);
  /// The loop and the specification must outlive it.
  Custodian(EventLoop& loop, const Specification& specification, Side side)
      : loop_(loop), specification_(specification), side_(side) {}

  Task<> before(const Request& request);
  /// Only for a success. It counts in a Saved what it purged.
  Task<> after(const Request& request, Outcome& outcome);
  /// After each poll of the machine.
  void follow(const Status& status);
  void end_session();

 private:
  struct Session {
    Opened own;
    Opened peer;
    /// Set at the first ReadChanges.
    std::shared_ptr<PeerRecord> record;
    /// Of a push, as of the last poll.
    Json through_seq;
    std::shared_ptr<const RefusedList> refused;
  };

  bool pulls() const { return side_ == Side::target; }
  bool purges() const { return specification_.custody == Custody::purge_withdrawn; }
  Task<> begin_session(const ReadChanges& read);
  std::shared_ptr<PeerRecord> open_record(const Session& session, const Json& since) const;
  void tell_push(PeerRecord& record, std::string_view epoch, const Json& through_seq,
                 const RefusedList& refused) const;
  Task<> note_pull(std::shared_ptr<PeerRecord> record, const Request& request, const Outcome& outcome);

  EventLoop& loop_;
  const Specification& specification_;
  const Side side_;
  Session session_;
  /// Keeps what has not been saved yet while the peer is away.
  std::shared_ptr<PeerRecord> last_record_;
  /// Counts sessions, so that work that outlasts its own leaves the next alone.
  uint64_t sessions_ended_ = 0;
};

}  // namespace coppice::replication
