#include "cluster/transactions.hpp"

#include <algorithm>
#include <random>
#include <thread>

#include "cluster/tuning.hpp"
#include "support/log.hpp"
#include "support/scope_exit.hpp"
#include "support/text.hpp"

namespace coppice::mongodb {
namespace {

using Clock = std::chrono::steady_clock;

using Purpose = Transactions::Purpose;

std::chrono::seconds patience_for(Purpose purpose) {
  return purpose == Purpose::write ? tuning::long_patience : tuning::patience;
}

/// They say all that the URL might, so that it cannot weaken them.
auto transaction_options(const char* read_level) {
  const Owned<mongoc_read_concern_t, mongoc_read_concern_destroy> reads(mongoc_read_concern_new());
  mongoc_read_concern_set_level(reads.get(), read_level);
  const Owned<mongoc_write_concern_t, mongoc_write_concern_destroy> writes(mongoc_write_concern_new());
  mongoc_write_concern_set_wmajority(writes.get(), static_cast<int32_t>(in_milliseconds(tuning::patience)));
  const Owned<mongoc_read_prefs_t, mongoc_read_prefs_destroy> primary(
      mongoc_read_prefs_new(MONGOC_READ_PRIMARY));

  Owned<mongoc_transaction_opt_t, mongoc_transaction_opts_destroy> options(mongoc_transaction_opts_new());
  mongoc_transaction_opts_set_read_concern(options.get(), reads.get());
  mongoc_transaction_opts_set_write_concern(options.get(), writes.get());
  mongoc_transaction_opts_set_read_prefs(options.get(), primary.get());
  mongoc_transaction_opts_set_max_commit_time_ms(options.get(), in_milliseconds(tuning::patience));
  return options;
}

/// Where attempts are slow the pauses grow too, or the losers would take the processor from the lock's
/// holder.
void pause_after(const Failure& failure, int attempts, Clock::duration spent) {
  if (!failure.is(Code::write_conflict)) return std::this_thread::sleep_for(tuning::pause_after_failure);
  thread_local std::minstd_rand random(std::random_device{}());
  const Clock::duration longest =
      std::min(std::chrono::milliseconds(attempts), tuning::longest_pause_after_conflict) +
      std::min<Clock::duration>(2 * spent, tuning::pause_after_failure);
  std::this_thread::sleep_for(Clock::duration(static_cast<Clock::rep>(random()) % longest.count()));
}

}  // namespace

Transactions::Session::Session(Connections& connections, Membership& membership)
    : connections_(connections), membership_(membership), client_(connections.take_client()) {
  bson_error_t error;
  session_.reset(mongoc_client_start_session(client_.get(), nullptr, &error));
  // The driver gives no other reason than that it has found no server that has sessions.
  if (!session_)
    throw Error("service_unavailable", "The store is not available at the moment", error.message);
  if (!mongoc_client_session_append(session_.get(), options_.get(), &error)) throw Failure(error, nullptr);
  membership.add_session(BsonView(mongoc_client_session_get_lsid(session_.get()))["id"].bytes());
}

void Transactions::Session::begin(Purpose purpose) {
  static const auto at_one_time = transaction_options(MONGOC_READ_CONCERN_LEVEL_SNAPSHOT);
  // Through mongos, a snapshot is as old as the last that this mongos has heard.
  static const auto at_present = transaction_options(MONGOC_READ_CONCERN_LEVEL_LOCAL);
  const auto& options = purpose == Purpose::write ? at_one_time : at_present;
  purpose_ = purpose;
  failure_.reset();
  bson_error_t error;
  if (!mongoc_client_session_start_transaction(session_.get(), options.get(), &error))
    throw Failure(error, nullptr);
}

Bson Transactions::Session::run(Bson command) {
  if (failure_) throw Failure(*failure_);
  try {
    command.add("maxTimeMS", in_milliseconds(patience_for(purpose_)));
    return Connections::send(client_.get(), connections_.database(), command, options_);
  } catch (const Failure& failure) {
    failure_ = failure;
    throw;
  }
}

bool Transactions::Session::commit() {
  const Clock::time_point deadline = Clock::now() + patience_for(purpose_);
  for (;; std::this_thread::sleep_for(tuning::pause_after_failure)) {
    Bson reply;
    bson_error_t error;
    if (mongoc_client_session_commit_transaction(session_.get(), reply.get(), &error)) {
      connections_.advance(reply["operationTime"].time());
      return true;
    }
    failure_.emplace(error, reply.get());
    if (failure_->was_rolled_back()) return false;
    if (failure_->may_pass() && Clock::now() < deadline) continue;
    if (purpose_ == Purpose::read_latest) throw Failure(*failure_);
    // This node does not listen for its own commits.
    membership_.report_gap();
    if (!failure_->may_pass()) throw Failure(*failure_);
    write_log(LogLevel::warning, concat("The outcome of a commit is unknown: ", error.message));
    throw Error("service_unavailable",
                "The store did not confirm the write, which may or may not have been saved.");
  }
}

// If this fails, the session's next transaction ends it, or else the server does.
void Transactions::Session::abort() { mongoc_client_session_abort_transaction(session_.get(), nullptr); }

std::unique_ptr<Transactions::Session> Transactions::take_session() {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    lock.unlock();
    return std::make_unique<Session>(connections_, membership_);
  }
  std::unique_ptr<Session> session = std::move(idle_.back());
  idle_.pop_back();
  return session;
}

bool Transactions::attempt(Session& session, Purpose purpose, FunctionRef<void(Session&)> body) {
  session.begin(purpose);
  try {
    body(session);
  } catch (...) {
    if (!session.failure_) {
      session.abort();
      throw;
    }
  }
  if (!session.failure_) return session.commit();
  session.abort();
  // A key that was absent from the snapshot has been inserted by another.
  if (session.failure_->may_pass() || session.failure_->is(Code::duplicate_key)) return false;
  throw Failure(*session.failure_);
}

void Transactions::run(Purpose purpose, FunctionRef<void(Session&)> body) {
  std::unique_ptr<Session> session = take_session();
  const ScopeExit give_back([&] {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(session));
  });
  const Clock::time_point deadline = Clock::now() + patience_for(purpose);
  for (int attempts = 1;; ++attempts) {
    const Clock::time_point started = Clock::now();
    if (attempt(*session, purpose, body)) return;
    if (Clock::now() > deadline) throw Failure(*session->failure_);
    pause_after(*session->failure_, attempts, Clock::now() - started);
  }
}

}  // namespace coppice::mongodb
