#include "replicator/app/sync.hpp"

#include "database/changes.hpp"
#include "replicator/app/fetch.hpp"
#include "replicator/app/sync_options.hpp"
#include "replicator/remote/attachment_origin.hpp"
#include "support/scope_exit.hpp"

namespace coppice::replication {
namespace {

/// A century, which a clock can still add.
constexpr Milliseconds longest_wait = 3'153'600'000'000;

/// In the order of Activity.
constexpr std::array<std::string_view, 8> activity_names = {"connecting", "copying",   "idle",    "retrying",
                                                            "suspended",  "completed", "stopped", "failed"};

std::chrono::steady_clock::time_point deadline_after(Milliseconds timeout) {
  return std::chrono::steady_clock::now() +
         std::chrono::milliseconds(timeout < 0 ? longest_wait : std::min(timeout, longest_wait));
}

}  // namespace

Tuning small_device_tuning() {
  return {.batch_documents = 250,
          .batch_bytes = size_t{192} << 10,
          .window_batches = 2,
          .window_bytes = size_t{512} << 10,
          .waiting_bytes = size_t{2} << 20,
          .parallel_requests = 1};
}

Sync::Sync(Replicator& replicator, Database database, JsonView options, const Tuning& tuning,
           std::function<void()> on_change)
    : replicator_(replicator),
      database_(std::move(database)),
      on_change_(std::move(on_change)),
      options_(options),
      specification_(parse_sync_options(options, database_, tuning)),
      progress_{.directions = std::vector<Status>(specification_.both_ways ? 2 : 1), .finished = true} {
  add_attachment_origin(specification_);
  for (size_t index = 0; index < progress_.directions.size(); ++index) {
    refused_[index] = std::make_shared<const RefusedList>(
        saved_refusals(database_, index == 0 ? specification_ : reversed(specification_)));
  }
}

Sync::~Sync() {
  std::unique_lock lock(mutex_);
  is_stopped_ = true;
  if (!run_) return;
  lock.unlock();
  run_->stop();
  run_->wait();
}

void Sync::start() {
  order([this] { is_due_ = true; });
}

void Sync::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  if (run_) run_->stop();
  changed_.notify_all();
}

void Sync::suspend() {
  order([this] {
    is_suspended_ = true;
    if (run_) run_->suspend();
  });
}

void Sync::resume() {
  order([this] {
    is_suspended_ = false;
    if (run_) run_->resume();
  });
}

void Sync::reconnect() {
  // Connections made on the last network may be dead without knowing it, so even an idle sync starts over.
  order([this] { start_over(); });
}

void Sync::set_credentials(JsonView credentials) {
  order([&] {
    Json options = with_credentials(options_, credentials);
    specification_ = parse_sync_options(options, database_, specification_.tuning);
    options_ = std::move(options);
    add_attachment_origin(specification_);
    start_over();
  });
}

void Sync::retry_refused() {
  order([this] {
    owes_retry_ = is_due_ = true;
    if (run_) run_->stop();
  });
}

void Sync::order(FunctionRef<void()> change) {
  {
    const std::lock_guard lock(mutex_);
    change();
    start_if_due();
    changed_.notify_all();
  }
  on_change_();
}

void Sync::start_over() {
  if (activity() == Activity::completed) return;
  is_due_ = true;
  if (run_) run_->stop();
}

void Sync::start_if_due() {
  if (!is_due_ || !progress_.finished || is_suspended_ || is_stopped_) return;
  Specification next = specification_;
  next.retry_refused = owes_retry_;
  run_ = replicator_.start(std::move(next), {[this](const Progress& progress) { on_progress(progress); }});
  is_due_ = progress_.finished = false;
  for (size_t index = 0; index < progress_.directions.size(); ++index) {
    const Counters last = std::exchange(progress_.directions[index], {}).counters;
    earlier_[index].docs_written += last.docs_written;
    earlier_[index].doc_write_failures += last.doc_write_failures;
    earlier_[index].docs_purged += last.docs_purged;
  }
}

void Sync::on_progress(const Progress& progress) {
  order([&] {
    progress_ = progress;
    for (size_t index = 0; index < progress.directions.size(); ++index) {
      if (const auto& refused = progress.directions[index].refused) refused_[index] = refused;
    }
    if (activity() == Activity::idle || activity() == Activity::completed) owes_retry_ = false;
  });
}

Activity Sync::activity() const {
  const auto any_is = [&](Activity activity) {
    return std::any_of(progress_.directions.begin(), progress_.directions.end(),
                       [&](const Status& status) { return status.activity == activity; });
  };
  if (is_due_) return is_suspended_ ? Activity::suspended : Activity::connecting;
  if (progress_.finished) {
    if (any_is(Activity::failed)) return Activity::failed;
    return any_is(Activity::stopped) ? Activity::stopped : Activity::completed;
  }
  if (is_suspended_ && !any_is(Activity::copying) && !any_is(Activity::idle)) return Activity::suspended;
  for (const Activity busy : {Activity::retrying, Activity::copying, Activity::connecting}) {
    if (any_is(busy)) return busy;
  }
  if (any_is(Activity::suspended)) return Activity::connecting;
  const bool is_ending = std::any_of(progress_.directions.begin(), progress_.directions.end(),
                                     [](const Status& status) { return status.is_final(); });
  return is_ending ? Activity::copying : Activity::idle;
}

const Error* Sync::error() const {
  for (const Status& status : progress_.directions) {
    if (status.error && !is_due_) return &*status.error;
  }
  return nullptr;
}

Json Sync::status() const {
  const std::lock_guard lock(mutex_);
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("state", activity_names[static_cast<size_t>(activity())]);
  if (const Error* last = error()) writer.field("error", last->name()).field("reason", last->reason());
  uint64_t purged = 0;
  for (size_t index = 0; index < progress_.directions.size(); ++index) {
    const Status& status = progress_.directions[index];
    purged += earlier_[index].docs_purged + status.counters.docs_purged;
    writer.key(direction_name(index)).begin_object();
    writer.field("docs_written", earlier_[index].docs_written + status.counters.docs_written);
    writer.field("doc_write_failures",
                 earlier_[index].doc_write_failures + status.counters.doc_write_failures);
    writer.field("changes_pending", (status.pending ? to_json(*status.pending) : Json()).view()).end_object();
  }
  writer.field("docs_purged", purged);
  write_refused(writer);
  writer.end_object();
  return Json::trusted(std::move(text));
}

void Sync::write_refused(JsonWriter& writer) const {
  uint64_t unlisted = 0;
  writer.key("refused").begin_array();
  for (size_t index = 0; index < progress_.directions.size(); ++index) {
    unlisted += refused_[index]->unlisted();
    for (const Refusal& refusal : refused_[index]->rows()) {
      writer.begin_object().field("direction", direction_name(index));
      const Json row = to_json(refusal);
      for (const JsonMember& member : row.view().members()) writer.field(member);
      writer.end_object();
    }
  }
  writer.end_array();
  if (unlisted > 0) writer.field("refused_unlisted", unlisted);
}

Specification Sync::pull() const {
  const std::lock_guard lock(mutex_);
  return pushes() ? reversed(specification_) : specification_;
}

Specification Sync::push() const {
  const std::lock_guard lock(mutex_);
  if (!pushes()) throw bad_request("This sync only pulls.");
  return specification_;
}

Unpushed Sync::pending(size_t limit) const {
  std::unique_lock lock(mutex_);
  const Status status = progress_.directions.front();
  lock.unlock();
  return find_unpushed(database_, push(), status.through_seq, limit);
}

bool Sync::has_pushed(Sequence sequence) const {
  return parse_since(database_.store(), progress_.directions.front().through_seq.view().string()) >= sequence;
}

void Sync::wait_until(std::unique_lock<std::mutex>& lock, Deadline deadline,
                      FunctionRef<bool()> condition) const {
  const bool in_time = changed_.wait_until(lock, deadline, [&] { return is_stopped_ || condition(); });
  if (is_stopped_) throw Error("closed", "The sync has been closed.");
  if (!in_time)
    throw Error("timeout", "The sync did not get there in time.", error() ? error()->reason() : "");
}

void Sync::wait(Milliseconds timeout) const {
  const Sequence latest = database_.store().state().update_seq;
  std::unique_lock lock(mutex_);
  wait_until(lock, deadline_after(timeout), [&] {
    const Activity now = activity();
    return now >= Activity::completed || (now == Activity::idle && (!pushes() || has_pushed(latest)));
  });
  if (activity() == Activity::failed) throw Error(*error());
}

void Sync::wait_for(std::string_view id, Milliseconds timeout) const {
  const Deadline deadline = deadline_after(timeout);
  const Sequence sequence = sequence_to_push(database_, push(), id);
  std::unique_lock lock(mutex_);
  wait_until(lock, deadline,
             [&] { return !is_suspended_ && (activity() >= Activity::completed || has_pushed(sequence)); });
  lock.unlock();
  // It may have changed meanwhile, into something that the filter keeps from the peer.
  confirm(id, sequence_to_push(database_, push(), id), deadline);
}

// Having passed a sequence proves nothing: the peer may have refused the document, in this run or an earlier
// one, or it may have moved on to a later sequence. So a push from that document on asks the peer itself.
void Sync::confirm(std::string_view id, Sequence sequence, Deadline deadline) const {
  Specification one = push();
  one.both_ways = one.use_checkpoints = false;
  one.persistence = Persistence::once;
  // A filter judges each leaf by itself, so it must stay.
  if (!one.selection.is_filtered()) one.selection = {.doc_ids = to_json(std::vector{id})};
  one.since_seq = to_json(sequence_text(database_.store(), sequence - 1));
  one.custody = Custody::none;

  std::optional<Error> refusal;
  run_once(std::move(one), deadline, [&](size_t /*direction*/, const Refusal& refused) {
    if (refused.id == id) refusal = refused.error;
  });
  if (refusal) throw std::move(*refusal);
}

Eviction Sync::evict(const Selector& selector) const {
  return PeerRecord::open(database_, pull().source)->evict(selector);
}

void Sync::fetch(std::string_view id, Milliseconds timeout) const {
  const std::vector ids{std::string(id)};
  const Status status = run_once(fetch_specification(pull(), ids), deadline_after(timeout), {});
  const std::vector<Refusal> failures = not_fetched(database_, ids, status);
  if (!failures.empty()) throw Error(failures.front().error);
}

Status Sync::run_once(Specification specification, Deadline deadline, OnRefusal on_refusal) const {
  std::optional<Status> last;
  const auto note_progress = [&](const Progress& progress) {
    const std::lock_guard lock(mutex_);
    if (progress.finished) last = progress.directions.front();
    changed_.notify_all();
  };
  const std::shared_ptr<Replication> run =
      replicator_.start(std::move(specification), {note_progress, std::move(on_refusal)});
  const ScopeExit end([&] {
    run->stop();
    run->wait();
  });
  std::unique_lock lock(mutex_);
  wait_until(lock, deadline, [&] { return last.has_value(); });
  if (last->error) throw Error(*last->error);
  return *last;
}

}  // namespace coppice::replication
