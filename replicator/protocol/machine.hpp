#pragma once

#include "replicator/protocol/handshake.hpp"
#include "replicator/protocol/pipeline.hpp"

namespace coppice::replication {

using Ticket = uint64_t;

/// What the driver must do, in this order.
struct Actions {
  struct Work {
    Ticket ticket = 0;
    std::shared_ptr<const Request> request;
  };

  /// Cancel the work in flight, and use fresh endpoints from here on. Cancelled work is still completed.
  bool disconnect = false;
  std::vector<Work> work;
  std::vector<Refusal> refusals;
  /// A peer is back after a failure. It may have been restored meanwhile.
  bool reconnected = false;
  /// Only large attachments are left, which the other direction of a one-shot sync should not wait for.
  bool yields = false;
  /// When to poll again if nothing else happens.
  std::optional<Milliseconds> wake_at;
};

/// One direction of a replication, as decisions alone: no I/O, clock or randomness of its own. Tell it what
/// happened, then poll it for what to do. Both protocols are this machine; in the streamed form a page of
/// changes carries its revisions, and so skips Diff and Fetch.
class Machine {
 public:
  /// Session ids and jitter come from `seed`, which no other run may share.
  Machine(Plan plan, std::string seed);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  Actions poll(Milliseconds now);
  /// Each ticket is completed once.
  void complete(Ticket ticket, Outcome outcome, Milliseconds now);

  /// These two save a checkpoint for what is finished, and abandon the rest.
  void stop(Milliseconds now);
  void suspend(Milliseconds now);
  /// Ends a suspension, or a wait before a retry.
  void resume();
  /// Compares the checkpoints again, because a peer may have been restored.
  void reopen();
  /// Sends the refused revisions again, now or as soon as it can.
  void retry_refused();

  /// As of the last poll. It is final only once all work has been completed.
  const Status& status() const { return status_; }

 private:
  /// From opening the databases until anything casts doubt on them.
  struct Session {
    explicit Session(const Plan& plan) : handshake(plan) {}

    Handshake handshake;
    std::optional<CheckpointLog> log;
    std::optional<Pipeline> pipeline;
    /// Steps that belong to no batch, and wait to be started.
    std::deque<Step> steps;
    ReadChanges feed;
    bool reading = false;
    bool caught_up = false;
    bool met_outage = false;
    /// By the last page. The next is not read until a checkpoint has carried them to the target.
    std::vector<std::string> withdrawn;
    /// Versions of the pipeline's RefusedList: in the status, and in the last checkpoint that was begun.
    std::optional<uint64_t> shown_refusals;
    uint64_t saved_refusals = 0;
    /// Whether this session began by sending the refused revisions again.
    bool retries = false;
    bool rechecking = false;
    Milliseconds rights_check_wait = limits::first_rights_check;
    Milliseconds rights_check_due = 0;

    Stamp source_stamp;
    Stamp target_stamp;
    /// The sequence in the checkpoint being saved.
    std::optional<Json> saving;
    Milliseconds checkpoint_due = 0;
    /// See Actions::yields.
    std::optional<Milliseconds> yields_at;
    bool has_yielded = false;
  };

  struct Ending {
    Activity activity;
    Milliseconds deadline;
  };

  void advance(Milliseconds now);
  void yield_when_due(Milliseconds now);
  void continue_handshake(Milliseconds now);
  Json start_pipeline(const Opened& source, const Opened& target);
  void show_progress();
  void start_steps(Actions& actions, Milliseconds now);
  std::optional<Milliseconds> wake_time(Milliseconds now) const;
  Activity activity() const;

  void on_success(const Step& step, Outcome outcome, Milliseconds now);
  void on_page(ChangesPage page);
  /// When an idle live run should look whether the target still has its checkpoint, and the same rights.
  std::optional<Milliseconds> recheck_time() const;
  void on_recheck(const Outcome& outcome, Milliseconds now);
  void on_failure(Step step, const Failure& failure, Milliseconds now);
  bool forgives(Step& step, const Failure& failure);
  void repeat(Step step);
  void retry(Step step, const Failure& failure, Milliseconds now);
  void restart(const Failure& failure, Milliseconds now);
  Milliseconds back_off(unsigned failures, Milliseconds ceiling);

  bool has_unsaved_progress() const;
  bool has_unsaved_lists() const;
  Json checkpoint(JsonView through_seq, Milliseconds now) const;
  void begin_checkpoint(Milliseconds now);
  void save_checkpoint(Side side, Milliseconds now);
  void on_saved(const SaveCheckpoint& save, Milliseconds now);

  void end(Activity activity, Milliseconds now);
  void close_session();
  void queue(Request request);
  std::string next_random();

  const Plan plan_;
  std::string random_state_;
  Tally tally_;
  Status status_;

  std::optional<Session> session_;
  std::optional<Ending> ending_;
  std::map<Ticket, Step> in_flight_;
  Ticket last_ticket_ = 0;
  /// Work up to here belongs to closed sessions.
  Ticket last_abandoned_ = 0;
  Milliseconds paused_until_ = 0;
  Milliseconds heavy_paused_until_ = 0;
  /// Sessions that failed since one last saved a checkpoint or caught up.
  unsigned restarts_ = 0;
  bool disconnect_ = false;
  bool reconnected_ = false;
  /// Until a session has finished the retry that was asked for.
  bool owes_retry_;
};

}  // namespace coppice::replication
