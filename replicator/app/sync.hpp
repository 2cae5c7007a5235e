#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "replicator/app/unpushed.hpp"
#include "replicator/custody/peer_record.hpp"
#include "replicator/replicator.hpp"

namespace coppice::replication {

/// Holds half a megabyte of documents, and makes one request, at a time: each busy thread keeps a heap of its
/// own.
Tuning small_device_tuning();

/// An app's sync of one database with one peer. It lasts over any number of replications: a new one starts
/// when the credentials or the network change. Any thread may call any method.
class Sync {
 public:
  /// See sync_options.hpp. `on_change` may run on the replicator's thread, and must only pass the word on.
  Sync(Replicator& replicator, Database database, JsonView options, const Tuning& tuning,
       std::function<void()> on_change);
  /// Stops, and waits for the last checkpoint.
  ~Sync();
  Sync(const Sync&) = delete;
  Sync& operator=(const Sync&) = delete;

  void start();
  /// For good. Those who are waiting get Error "closed".
  void stop();
  void suspend();
  void resume();
  /// These two also try again after a failure. See with_credentials.
  void reconnect();
  void set_credentials(JsonView credentials);
  /// Sends the refused revisions again, also after it has completed or failed.
  void retry_refused();

  /// As docs/embedding.md describes it.
  Json status() const;
  /// Throws Error "bad_request" if the sync only pulls, as does wait_for.
  Unpushed pending(size_t limit) const;

  /// Returns once it has completed, or if live, has pushed all earlier writes and has nothing to pull. Throws
  /// the error that ended the sync, or "timeout". A negative timeout is none.
  void wait(Milliseconds timeout) const;
  /// Returns once the peer has said that it holds the document as it is now. Also throws the peer's refusal,
  /// and what sequence_to_push throws.
  void wait_for(std::string_view id, Milliseconds timeout) const;

  /// See PeerRecord. It needs no network.
  Eviction evict(const Selector& selector) const;
  /// Returns once the database holds the document as the peer does. Throws Error "not_found", "timeout", or
  /// why it was refused.
  void fetch(std::string_view id, Milliseconds timeout) const;

 private:
  using Deadline = std::chrono::steady_clock::time_point;
  using OnRefusal = decltype(Observer::on_refusal);

  void order(FunctionRef<void()> change);
  void on_progress(const Progress& progress);
  void confirm(std::string_view id, Sequence sequence, Deadline deadline) const;
  Status run_once(Specification specification, Deadline deadline, OnRefusal on_refusal) const;
  Specification push() const;
  Specification pull() const;

  // The caller of these holds the mutex.
  void start_if_due();
  void start_over();
  Activity activity() const;
  const Error* error() const;
  bool pushes() const { return std::holds_alternative<LocalAddress>(specification_.source); }
  std::string_view direction_name(size_t index) const { return index == 0 && pushes() ? "push" : "pull"; }
  void write_refused(JsonWriter& writer) const;
  bool has_pushed(Sequence sequence) const;
  void wait_until(std::unique_lock<std::mutex>& lock, Deadline deadline, FunctionRef<bool()> condition) const;

  Replicator& replicator_;
  const Database database_;
  const std::function<void()> on_change_;

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  Json options_;
  Specification specification_;
  std::shared_ptr<Replication> run_;
  Progress progress_;
  /// For each direction, what earlier replications wrote and were refused.
  std::array<Counters, 2> earlier_;
  /// For each direction, the latest that is known.
  std::array<std::shared_ptr<const RefusedList>, 2> refused_;
  /// Until a replication has got through all its work.
  bool owes_retry_ = false;
  /// A replication starts as soon as none is running, unless the sync is suspended.
  bool is_due_ = false;
  bool is_suspended_ = false;
  bool is_stopped_ = false;
};

}  // namespace coppice::replication
