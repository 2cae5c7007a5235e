#include "replicator/protocol/machine.hpp"

#include <algorithm>
#include <utility>

#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

// A peer that could not be reached this many times in a row was away for long enough to be restored.
constexpr unsigned failures_before_doubt = 3;
// So was one that left a request unanswered for this long, behind a proxy or in silence.
constexpr Milliseconds outage_before_doubt = 5'000;
// Nothing else tells an idle run that its target has been restored.
constexpr Milliseconds recheck_interval = 300'000;

}  // namespace

Machine::Machine(Plan plan, std::string seed)
    : plan_(std::move(plan)), random_state_(std::move(seed)), owes_retry_(plan_.retry_refused) {}

Actions Machine::poll(Milliseconds now) {
  advance(now);
  Actions actions{.disconnect = std::exchange(disconnect_, false),
                  .refusals = std::exchange(tally_.refusals, {}),
                  .reconnected = std::exchange(reconnected_, false)};
  start_steps(actions, now);
  actions.wake_at = wake_time(now);
  for (const Milliseconds due : {heavy_paused_until_, session_ ? session_->yields_at.value_or(0) : 0}) {
    if (session_ && now < due) actions.wake_at = std::min(actions.wake_at.value_or(due), due);
  }
  actions.yields = session_ && session_->has_yielded && !session_->saving;
  status_.counters = tally_.counters;
  status_.activity = activity();
  return actions;
}

void Machine::complete(Ticket ticket, Outcome outcome, Milliseconds now) {
  Step step = std::move(in_flight_.at(ticket));
  in_flight_.erase(ticket);
  if (ticket <= last_abandoned_) return;
  if (!session_->pipeline && session_->handshake.accept(outcome)) {
    continue_handshake(now);
  } else if (session_->pipeline && std::holds_alternative<Open>(*step.request)) {
    on_recheck(outcome, now);
  } else if (const auto* failure = std::get_if<Failure>(&outcome)) {
    on_failure(std::move(step), *failure, now);
  } else {
    on_success(step, std::move(outcome), now);
  }
}

void Machine::stop(Milliseconds now) {
  if (ending_ && ending_->activity == Activity::suspended) ending_->activity = Activity::stopped;
  end(Activity::stopped, now);
}

void Machine::suspend(Milliseconds now) { end(Activity::suspended, now); }

void Machine::resume() {
  paused_until_ = heavy_paused_until_ = 0;
  if (ending_ && ending_->activity == Activity::suspended) ending_.reset();
}

void Machine::reopen() {
  if (!ending_ && session_ && session_->pipeline) close_session();
}

void Machine::retry_refused() {
  owes_retry_ = true;
  paused_until_ = 0;
  if (session_) session_->retries = false;
  if (session_ && session_->pipeline && !session_->pipeline->refused().empty()) reopen();
}

void Machine::advance(Milliseconds now) {
  // A new session waits for the last one's work, lest a late checkpoint land after the copies were read.
  if (!session_ && !ending_ && in_flight_.empty() && now >= paused_until_) {
    session_.emplace(plan_);
    continue_handshake(now);
  }
  if (!session_) return;
  Session& session = *session_;
  const bool wants_checkpoint = !session.saving && has_unsaved_progress();
  if (ending_) {
    if (now >= ending_->deadline || !(session.saving || wants_checkpoint)) return close_session();
    if (wants_checkpoint) begin_checkpoint(now);
    return;
  }
  if (!session.pipeline) return;

  if (const auto due = recheck_time(); due && now >= *due) {
    session.checkpoint_due = now;
    session.rechecking = true;
    queue(Open{.side = Side::target, .checkpoint_id = session.handshake.checkpoint_id()});
  }
  const bool read_all = session.caught_up && !plan_.is_live();
  const bool copied_all = read_all && session.pipeline->is_empty();
  if (wants_checkpoint && (copied_all || has_unsaved_lists() || now >= session.checkpoint_due))
    begin_checkpoint(now);
  yield_when_due(now);
  if (copied_all && !session.saving) {
    status_.summary = checkpoint(status_.through_seq, now);
    status_.error.reset();
    end(Activity::completed, now);
    close_session();
  } else if (!read_all && !session.reading && session.withdrawn.empty() && session.pipeline->wants_page()) {
    session.reading = true;
    queue(session.feed);
  }
}

// The checkpoint tells the other direction what not to send back, though its sequence may not have moved.
void Machine::yield_when_due(Milliseconds now) {
  Session& session = *session_;
  if (!plan_.has_other_direction || plan_.is_live() || session.has_yielded) return;
  if (session.reading || session.saving || !session.pipeline->has_only_heavy_work()) return;
  if (!session.yields_at) session.yields_at = now + limits::attachments_before_yielding;
  session.has_yielded = now >= *session.yields_at;
  if (session.has_yielded && plan_.use_checkpoints && status_.streamed) begin_checkpoint(now);
}

void Machine::continue_handshake(Milliseconds now) {
  Session& session = *session_;
  if (auto request = session.handshake.next_request()) return queue(std::move(*request));

  const Opened& source = session.handshake.opened(Side::source);
  const Opened& target = session.handshake.opened(Side::target);
  status_.streamed = source.streams && target.streams;
  // The side that was opened first may have been restored since.
  if (session.met_outage && !status_.streamed) return close_session();
  const size_t history = status_.streamed ? limits::streamed_checkpoint_history : limits::checkpoint_history;
  session.log.emplace(CheckpointLog::Session{.id = to_hex(next_random()),
                                             .started = now,
                                             .default_since = plan_.since_seq,
                                             .target_instance = target.instance,
                                             .history_limit = history},
                      source.checkpoint, target.checkpoint);
  const Json since = start_pipeline(source, target);
  session.feed = session.handshake.first_feed(since);
  session.source_stamp = Stamp::of(source.checkpoint);
  session.target_stamp = Stamp::of(target.checkpoint);
  session.checkpoint_due = now + plan_.tuning.checkpoint_interval;
  session.rights_check_due = now + session.rights_check_wait;
  status_.checkpointed_seq = session.log->since();
  status_.read_seq = since;
  show_progress();
}

// Returns where the feed starts.
Json Machine::start_pipeline(const Opened& source, const Opened& target) {
  Session& session = *session_;
  RefusedList refused = session.log->earlier_refusals();
  session.saved_refusals = refused.version();
  session.retries = !refused.empty() && (owes_retry_ || refused.rights() != target.rights);
  owes_retry_ = session.retries;
  if (!session.retries) refused.set_rights(target.rights);
  Json since = session.retries && refused.unlisted() > 0 ? refused.take_unlisted() : session.log->since();
  session.pipeline.emplace(plan_, tally_, since, source.epoch, std::move(refused));
  if (status_.streamed) session.pipeline->use_claims();
  if (session.retries) session.pipeline->retry_refused(target.rights);
  session.pipeline->add_missing_bases(target.missing_bases);
  return since;
}

void Machine::show_progress() {
  Session& session = *session_;
  status_.through_seq = session.pipeline->through_seq();
  const RefusedList& refused = session.pipeline->refused();
  if (std::exchange(session.shown_refusals, refused.version()) != refused.version())
    status_.refused = std::make_shared<const RefusedList>(refused);
  if (session.retries && session.caught_up && session.pipeline->is_empty()) owes_retry_ = false;
}

void Machine::start_steps(Actions& actions, Milliseconds now) {
  if (!session_ || (now < paused_until_ && !ending_)) return;
  const auto start = [&](Step step) {
    if (!step.unanswered_since) step.unanswered_since = now;
    actions.work.push_back({++last_ticket_, step.request});
    in_flight_.emplace(last_ticket_, std::move(step));
  };
  for (Step& step : std::exchange(session_->steps, {})) {
    // An ending starts only its checkpoint, and does not wait out a back-off first.
    if (ending_ && !std::holds_alternative<SaveCheckpoint>(*step.request)) {
      session_->steps.push_back(std::move(step));
    } else {
      start(std::move(step));
    }
  }
  if (ending_ || !session_->pipeline) return;
  while (auto step = session_->pipeline->take_step()) start(std::move(*step));
  if (now < heavy_paused_until_) return;
  while (auto step = session_->pipeline->take_heavy_step()) start(std::move(*step));
}

std::optional<Milliseconds> Machine::wake_time(Milliseconds now) const {
  if (ending_) return session_ ? std::optional(ending_->deadline) : std::nullopt;
  if (now < paused_until_) return paused_until_;
  if (session_ && !session_->saving && has_unsaved_progress()) return session_->checkpoint_due;
  return recheck_time();
}

std::optional<Milliseconds> Machine::recheck_time() const {
  if (activity() != Activity::idle || session_->saving || session_->rechecking ||
      session_->target_stamp.counter == 0)
    return std::nullopt;
  if (!session_->pipeline->refused().empty()) return session_->rights_check_due;
  return session_->checkpoint_due + recheck_interval;
}

// A target that is away is no trouble while there is nothing to send it.
void Machine::on_recheck(const Outcome& outcome, Milliseconds now) {
  Session& session = *session_;
  session.rechecking = false;
  session.rights_check_wait = std::min(session.rights_check_wait * 2, limits::longest_rights_check);
  session.rights_check_due = now + session.rights_check_wait;
  if (const auto* opened = std::get_if<Opened>(&outcome)) {
    const RefusedList& refused = session.pipeline->refused();
    const bool has_new_rights =
        !refused.empty() && !opened->rights.empty() && opened->rights != refused.rights();
    if (has_new_rights || !session.target_stamp.is_reached_by(opened->checkpoint)) close_session();
  } else if (const auto& failure = std::get<Failure>(outcome);
             failure.kind == FailureKind::missing_database) {
    restart(failure, now);
  }
}

Activity Machine::activity() const {
  if (ending_ && !session_ && in_flight_.empty()) return ending_->activity;
  if (status_.error) return Activity::retrying;
  if (!session_ || !session_->pipeline) return ending_ ? Activity::copying : Activity::connecting;
  const bool idle = plan_.is_live() && session_->caught_up && session_->pipeline->is_empty();
  return idle ? Activity::idle : Activity::copying;
}

void Machine::on_success(const Step& step, Outcome outcome, Milliseconds now) {
  Session& session = *session_;
  if (status_.error && !ending_) {
    reconnected_ = reconnected_ || restarts_ > 0;
    status_.error.reset();
    status_.error_count = 0;
  }
  if (auto* page = std::get_if<ChangesPage>(&outcome)) {
    on_page(std::move(*page));
  } else if (const auto* saved = std::get_if<Saved>(&outcome)) {
    tally_.counters.docs_purged += saved->purged;
    on_saved(std::get<SaveCheckpoint>(*step.request), now);
  } else {
    if (const auto* stored = std::get_if<Stored>(&outcome)) session.log->add_deliveries(stored->sequences);
    session.pipeline->complete(step, std::move(outcome));
  }
  show_progress();
  if (session.caught_up && session.pipeline->is_empty() && !has_unsaved_progress()) restarts_ = 0;
}

void Machine::on_page(ChangesPage page) {
  Session& session = *session_;
  session.reading = false;
  session.caught_up = page.caught_up;
  session.feed.since = status_.read_seq = page.last_seq;
  status_.pending = page.pending;
  if (plan_.purges_withdrawn) session.withdrawn = std::move(page.withdrawn);
  session.pipeline->add_page(std::move(page));
}

void Machine::on_failure(Step step, const Failure& failure, Milliseconds now) {
  if (step.batch != 0 && session_->pipeline->work_around(step, failure)) return show_progress();
  if (failure.cut_after || failure.made_progress) step.unanswered_since = now;
  if (forgives(step, failure)) return repeat(std::move(step));
  const bool is_transient = failure.kind == FailureKind::transient;
  const auto* save = std::get_if<SaveCheckpoint>(step.request.get());
  if (save && save->side == Side::source && !is_transient && failure.kind != FailureKind::diverged &&
      failure.kind != FailureKind::missing_database) {
    session_->log->source_refused();
    return save_checkpoint(Side::target, now);
  }
  if (ending_) {
    // The last checkpoint gets one attempt. Other work no longer matters, unless the run is resumed.
    if (save || !is_transient || !session_->pipeline) return close_session();
  } else {
    status_.error = failure.error;
    ++status_.error_count;
  }
  if (is_transient) return retry(std::move(step), failure, now);
  restart(failure, now);
}

// A link that carries something before it breaks is worth using at once, with less in each request.
bool Machine::forgives(Step& step, const Failure& failure) {
  if (!failure.cut_after) return false;
  const bool is_telling = *failure.cut_after >= limits::telling_cut_bytes;
  // A feed's first page comes with every connection, so each cut there would be a new step's first.
  if (!is_telling && std::holds_alternative<ReadChanges>(*step.request)) return false;
  if (is_telling && step.batch != 0 && session_->pipeline->shrink(step)) return true;
  return step.cuts++ < limits::free_cuts;
}

void Machine::repeat(Step step) {
  if (step.batch != 0) return session_->pipeline->repeat(std::move(step));
  session_->steps.push_back(std::move(step));
}

void Machine::retry(Step step, const Failure& failure, Milliseconds now) {
  if (failure.made_progress) step.failures = 0;
  if (++step.failures > plan_.tuning.retries && plan_.persistence == Persistence::once) {
    if (std::holds_alternative<SaveCheckpoint>(*step.request)) close_session();
    return end(Activity::failed, now);
  }
  // A stream would say if its peer had been restored. In CouchDB's protocol only the checkpoints can, and
  // what was done since the last one must be compared again.
  const bool is_away = step.failures >= failures_before_doubt && !failure.cut_after &&
                       failure.error.name() == "connection_failed";
  const bool was_long_away = now - *step.unanswered_since >= outage_before_doubt;
  session_->met_outage = session_->met_outage || was_long_away;
  paused_until_ = std::max(paused_until_, now + std::min(failure.retry_after, limits::longest_retry_after));
  if ((is_away || was_long_away) && session_->pipeline && !status_.streamed) {
    // The attempts so far still count towards giving up.
    if (!is_away) restarts_ += step.failures - 1;
    return restart({FailureKind::diverged, failure.error}, now);
  }
  // An attachment that does not get through is no reason for documents to wait.
  Milliseconds& until = is_heavy(*step.request) ? heavy_paused_until_ : paused_until_;
  until = std::max(until, now + back_off(step.failures, plan_.tuning.longest_retry));
  repeat(std::move(step));
}

void Machine::restart(const Failure& failure, Milliseconds now) {
  const bool diverged = failure.kind == FailureKind::diverged;
  // A live replication looks once more for a database that has gone, which it may then create or find
  // recreated.
  const bool vanished =
      failure.kind == FailureKind::missing_database && session_->pipeline && plan_.is_live();
  const bool insists =
      plan_.persistence == Persistence::until_complete || plan_.persistence == Persistence::for_ever;
  close_session();
  const bool exhausted = ++restarts_ > plan_.tuning.retries && plan_.persistence == Persistence::once;
  if (exhausted || !(diverged || vanished || insists)) return end(Activity::failed, now);
  const Milliseconds ceiling = diverged ? plan_.tuning.longest_retry : plan_.tuning.longest_restart;
  paused_until_ = std::max(paused_until_, now + back_off(restarts_, ceiling));
}

// The wait is drawn from the upper half of its range, so that clients cut off together come back apart.
Milliseconds Machine::back_off(unsigned failures, Milliseconds ceiling) {
  const Milliseconds longest = std::min(ceiling, plan_.tuning.first_retry << std::min(failures - 1, 20U));
  const auto draw = static_cast<uint8_t>(next_random()[0]);
  return longest / 2 + longest * draw / 512;
}

bool Machine::has_unsaved_progress() const {
  if (!plan_.use_checkpoints || !session_->pipeline) return false;
  if (has_unsaved_lists()) return true;
  // A run that went back to the beginning has no sequence to save yet.
  if (!status_.through_seq.exists()) return false;
  // Equal text is surely the same place. Different text may be too, and then the save is only needless.
  if (status_.through_seq == status_.checkpointed_seq) return false;
  const bool source_is_empty =
      !status_.checkpointed_seq.exists() && !plan_.is_filtered && tally_.counters.missing_checked == 0;
  if (source_is_empty) return false;
  const bool only_echoes = tally_.echoes > 0 && tally_.echoes == tally_.counters.missing_checked;
  return plan_.is_live() || !only_echoes || tally_.echoes > limits::echoes_without_checkpoint;
}

// These are saved as soon as the work in hand is done, since others wait for them.
bool Machine::has_unsaved_lists() const {
  const Pipeline& pipeline = *session_->pipeline;
  return pipeline.is_empty() && status_.through_seq.exists() &&
         (!session_->withdrawn.empty() || pipeline.refused().version() != session_->saved_refusals);
}

void Machine::begin_checkpoint(Milliseconds now) {
  Session& session = *session_;
  session.saved_refusals = session.pipeline->refused().version();
  session.saving = status_.through_seq.exists() ? status_.through_seq : to_json(0);
  session.log->advance();
  save_checkpoint(session.log->is_kept_on_source() ? Side::source : Side::target, now);
}

Json Machine::checkpoint(JsonView through_seq, Milliseconds now) const {
  const Session& session = *session_;
  const bool is_past_withdrawals =
      session.pipeline->is_empty() && through_seq.text() == status_.read_seq.text();
  return session.log->document({through_seq, tally_.counters, session.pipeline->refused(),
                                is_past_withdrawals ? session.withdrawn : std::span<const std::string>()},
                               now);
}

void Machine::save_checkpoint(Side side, Milliseconds now) {
  Session& session = *session_;
  queue(SaveCheckpoint{.side = side,
                       .id = session.handshake.checkpoint_id(),
                       .checkpoint = checkpoint(*session.saving, now),
                       .previous = side == Side::source ? session.source_stamp : session.target_stamp});
}

void Machine::on_saved(const SaveCheckpoint& save, Milliseconds now) {
  Session& session = *session_;
  if (save.side == Side::source) {
    session.source_stamp = Stamp::of(save.checkpoint);
    // The very same copy, so that what it lists as delivered was read before the source vouched for it.
    return queue(SaveCheckpoint{Side::target, save.id, save.checkpoint, session.target_stamp});
  }
  session.target_stamp = Stamp::of(save.checkpoint);
  if (save.checkpoint["withdrawn"].exists()) session.withdrawn.clear();
  status_.checkpointed_seq = *std::exchange(session.saving, std::nullopt);
  session.checkpoint_due = now + plan_.tuning.checkpoint_interval;
  restarts_ = 0;
}

void Machine::end(Activity activity, Milliseconds now) {
  if (ending_) return;
  ending_ = Ending{activity, now + plan_.tuning.stop_deadline};
  if (activity != Activity::failed) status_.error.reset();
}

void Machine::close_session() {
  session_.reset();
  last_abandoned_ = last_ticket_;
  disconnect_ = true;
}

void Machine::queue(Request request) {
  session_->steps.push_back({std::make_shared<const Request>(std::move(request))});
}

std::string Machine::next_random() { return random_state_ = digest(DigestKind::md5, random_state_); }

}  // namespace coppice::replication
