#include "replicator/replicator.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>

#include "database/folder.hpp"
#include "replicator/bundle/bundle_endpoint.hpp"
#include "replicator/driver.hpp"
#include "replicator/local/local_endpoint.hpp"
#include "replicator/remote/attachment_origin.hpp"
#include "replicator/remote/remote_endpoint.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace coppice::replication {
namespace {

std::string default_spool_folder(const Specification& specification) {
  for (const Address* address : {&specification.target, &specification.source}) {
    if (const auto* local = std::get_if<LocalAddress>(address)) return local->folder->engine().spool_folder();
  }
  return temporary_folder();
}

void log_warning(const Specification& specification, std::string_view what, const Error& error) {
  write_log(LogLevel::warning,
            concat("Replication from ", describe(specification.source), " to ",
                   describe(specification.target), what, ": ", error.name(), ": ", error.reason()));
}

/// One replication's directions. A live sync runs both at once. A one-shot sync runs them in turn, so that
/// the second can tell from the first's checkpoint what not to send back, but see Actions::yields.
class Run final : public Replication, public std::enable_shared_from_this<Run> {
 public:
  Run(EventLoop& loop, Specification specification, Observer observer)
      : loop_(loop), specification_(std::move(specification)), observer_(std::move(observer)) {
    progress_.directions.resize(specification_.both_ways ? 2 : 1);
  }

  /// On the loop. `on_finish` is the last thing that it does there.
  void begin(const Driver::Connect& connect, std::function<void()> on_finish) {
    on_finish_ = std::move(on_finish);
    for (size_t index = 0; index < progress_.directions.size(); ++index) {
      drivers_.push_back(
          std::make_unique<Driver>(loop_, index == 0 ? specification_ : reversed(specification_), connect,
                                   [this, index](const Actions& actions) { on_poll(index, actions); }));
    }
    started_ = is_live(specification_.persistence) ? drivers_.size() : 1;
    for (size_t index = started_; index-- > 0;) drivers_[index]->poll();
  }

  void stop() override {
    tell([](Machine& machine, Milliseconds now) { machine.stop(now); });
  }
  void suspend() override {
    tell([](Machine& machine, Milliseconds now) { machine.suspend(now); });
  }
  void resume() override {
    tell([](Machine& machine, Milliseconds /*now*/) { machine.resume(); });
  }
  void retry_refused() override {
    tell([](Machine& machine, Milliseconds /*now*/) { machine.retry_refused(); });
  }

  Progress progress() const override {
    const std::lock_guard lock(mutex_);
    return progress_;
  }

  Progress wait() const override {
    std::unique_lock lock(mutex_);
    announced_.wait(lock, [this] { return is_announced_; });
    return progress_;
  }

 private:
  using Order = void (*)(Machine&, Milliseconds);

  void tell(Order order) {
    const std::lock_guard lock(mutex_);
    if (progress_.finished) return;
    loop_.post([self = shared_from_this(), order] {
      for (const auto& driver : self->drivers_) order(driver->machine(), self->loop_.now());
      for (size_t index = 0; index < std::min(self->started_, self->drivers_.size()); ++index)
        self->drivers_[index]->poll();
    });
  }

  void on_poll(size_t index, const Actions& actions) {
    if (finishing_) return;
    const Status& status = drivers_[index]->machine().status();
    const Status before = progress_.directions[index];
    report(index, actions, before);
    {
      const std::lock_guard lock(mutex_);
      progress_.directions[index] = status;
    }
    if (observer_.on_progress) observer_.on_progress(progress_);
    finishing_ = std::all_of(progress_.directions.begin(), progress_.directions.end(),
                             [](const Status& direction) { return direction.is_final(); });
    if (finishing_) return loop_.post([self = shared_from_this()] { self->finish(); });
    if (drivers_.size() == 1) return;

    Driver& other = *drivers_[1 - index];
    if (status.is_final() && !before.is_final()) {
      // One direction may be forbidden and the other not, but a server that is away is away for both.
      const bool is_away = status.error && status.error->name() == "connection_failed";
      if (is_away || is_live(specification_.persistence)) other.machine().stop(loop_.now());
      started_ = 2;
      other.poll();
    } else if (actions.yields && started_ == 1) {
      started_ = 2;
      other.poll();
    } else if (actions.reconnected && started_ == 2) {
      other.machine().reopen();
      other.poll();
    }
  }

  void report(size_t index, const Actions& actions, const Status& before) const {
    const Specification& specification = drivers_[index]->specification();
    for (const Refusal& refusal : actions.refusals) {
      log_warning(specification, concat(" passed over `", refusal.id, "` ", refusal.rev.str()),
                  refusal.error);
      if (observer_.on_refusal) observer_.on_refusal(index, refusal);
    }
    const Status& status = drivers_[index]->machine().status();
    if (status.error && (!before.error || before.error->reason() != status.error->reason())) {
      log_warning(specification, "", *status.error);
    }
  }

  void finish() {
    drivers_.clear();
    std::unique_lock lock(mutex_);
    progress_.finished = true;
    lock.unlock();
    if (const Observer observer = std::exchange(observer_, {}); observer.on_progress)
      observer.on_progress(progress_);
    lock.lock();
    is_announced_ = true;
    announced_.notify_all();
    lock.unlock();
    std::exchange(on_finish_, {})();
  }

  EventLoop& loop_;
  const Specification specification_;
  Observer observer_;
  std::function<void()> on_finish_;
  std::vector<std::unique_ptr<Driver>> drivers_;
  size_t started_ = 0;
  bool finishing_ = false;

  // Only the loop writes these, so it reads them without the lock.
  mutable std::mutex mutex_;
  mutable std::condition_variable announced_;
  Progress progress_;
  bool is_announced_ = false;
};

}  // namespace

struct Replicator::State {
  std::shared_ptr<Endpoint> connect(const Address& address, const Specification& specification) {
    if (const auto* local = std::get_if<LocalAddress>(&address))
      return make_local_endpoint(*loop, *local, specification);
    if (const auto* bundle = std::get_if<BundleAddress>(&address))
      return make_bundle_endpoint(*loop, *bundle, specification);
    if (!client) client.emplace(*loop);
    return make_remote_endpoint(*loop, *client, std::get<RemoteAddress>(address), specification);
  }

  void forget(const std::shared_ptr<Run>& run) {
    const std::lock_guard lock(mutex);
    runs.erase(run);
    run_ended.notify_all();
  }

  std::mutex mutex;
  std::condition_variable run_ended;
  std::set<std::shared_ptr<Run>> runs;
  bool closing = false;
  /// For the loop's thread alone.
  std::optional<HttpClient> client;
  std::optional<EventLoop> loop;
};

Replicator::Replicator() : state_(std::make_unique<State>()) {}

Replicator::~Replicator() {
  std::unique_lock lock(state_->mutex);
  state_->closing = true;
  for (const auto& run : state_->runs) run->stop();
  state_->run_ended.wait(lock, [&] { return state_->runs.empty(); });
  lock.unlock();
  if (state_->loop) state_->loop->post([state = state_.get()] { state->client.reset(); });
  state_->loop.reset();
}

std::shared_ptr<Replication> Replicator::start(Specification specification, Observer observer) {
  if (specification.spool_folder.empty()) specification.spool_folder = default_spool_folder(specification);
  add_attachment_origin(specification);
  State* const state = state_.get();
  const std::lock_guard lock(state->mutex);
  if (!state->loop) state->loop.emplace();
  auto run = std::make_shared<Run>(*state->loop, std::move(specification), std::move(observer));
  state->runs.insert(run);
  state->loop->post([state, run] {
    run->begin(
        [state](const Address& address, const Specification& of) { return state->connect(address, of); },
        [state, run] { state->forget(run); });
  });
  // An observer may start one while the others are being stopped.
  if (state->closing) run->stop();
  return run;
}

}  // namespace coppice::replication
