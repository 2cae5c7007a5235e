#include "replicator/mirror/mirror.hpp"

#include <algorithm>

#include "database/folder.hpp"
#include "replicator/mirror/local_documents.hpp"
#include "replicator/mirror/survey.hpp"
#include "support/thread_pool.hpp"

namespace coppice::replication {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// Small databases mostly wait for round trips and fsyncs. Each may hold a replication's window.
constexpr size_t parallel_databases = 8;

// A live mirror rests in proportion to what a round took, so that it never keeps a large source busy.
constexpr int rest_per_work = 4;
constexpr Clock::duration shortest_rest = 200ms;
constexpr Clock::duration longest_rest = 5s;
constexpr Clock::duration shortest_sweep_interval = 2s;
constexpr Clock::duration longest_sweep_interval = 60s;

/// The others that start so are one server's notes on itself, such as `_global_changes`.
bool is_mirrored(const std::string& name) {
  return !name.starts_with('_') || name == "_users" || is_replicator_database(name);
}

std::string checkpoint_id(const Specification& specification) {
  return concat(local_prefix, replication_id(specification));
}

}  // namespace

/// One visit to one database.
class Mirror::Visit {
 public:
  Visit(Mirror& mirror, MirroredDatabase& outcome)
      : mirror_(mirror),
        outcome_(outcome),
        specification_{.source = mirror.source_.address_of(outcome.name),
                       .target = for_restoring(mirror.target_.address_of(outcome.name)),
                       .runner = "mirror " + mirror.options_.runner} {}

  void copy_documents() { mirror_.replicate(specification_, outcome_); }

  void copy_everything() {
    const std::unique_ptr<Replica> source = mirror_.source_.open(outcome_.name);
    const Json info = source->info();
    if (outcome_.action == MirroredDatabase::Action::created)
      mirror_.target_.create(outcome_.name, info["props"]);
    const std::unique_ptr<Replica> target = mirror_.target_.open(outcome_.name);
    const Json target_info = target->info();
    if (target_info["props"]["partitioned"].is_true() != info["props"]["partitioned"].is_true())
      throw bad_request("It is partitioned on one side only. Delete the target's, and mirror again.");
    if (source->setting(Setting::security)["document_access"].is_string() &&
        !target->translates_positions()) {
      throw bad_request(
          "The target would ignore its `document_access` function, and show every member every document. "
          "Take that out of its `_security` first.");
    }
    // These go first, so that no document is ever less protected, or stemmed shorter, than at the source.
    for (const Setting setting : {Setting::security, Setting::revs_limit}) {
      const Json value = source->setting(setting);
      if (target->setting(setting) != value) target->set(setting, value);
    }

    Survey survey(*source, *target, [this] { mirror_.throw_if_stopped(); });
    const bool is_coppice = target->translates_positions();
    if (!is_coppice && target_info["doc_count"].integer() == 0) copy_before_validation();
    copy_documents();
    const PositionMap map = survey.finish();
    outcome_.local_docs_written = copy_local_documents(
        {.source = *source,
         .target = *target,
         .map = is_coppice ? nullptr : &map,
         .left_alone = {checkpoint_id(specification_), checkpoint_id(reversed(specification_))},
         .deletes = mirror_.options_.deletes,
         .catch_up = [this] { copy_documents(); }});
  }

  /// So that the next run meets the refusals again, and cannot take the copy for whole.
  void forget_checkpoint() {
    mirror_.target_.open(outcome_.name)
        ->write_local({{.id = checkpoint_id(specification_), .deleted = true}});
  }

 private:
  // Other servers cannot be asked to spare a copy their validation functions, but need not have them yet.
  void copy_before_validation() {
    Specification specification = specification_;
    specification.selection.selector = Json::trusted(R"({"_id":{"$not":{"$regex":"^_design/"}}})");
    specification.use_checkpoints = false;
    mirror_.replicate(std::move(specification), outcome_);
  }

  Mirror& mirror_;
  MirroredDatabase& outcome_;
  const Specification specification_;
};

Mirror::Mirror(Server& source, Server& target, MirrorOptions options, MirrorObserver observer)
    : source_(source), target_(target), options_(std::move(options)), observer_(std::move(observer)) {}

void Mirror::run() {
  repeat_rounds();
  for (const std::string& name : incomplete_) {
    MirroredDatabase outcome{.name = name};
    Visit(*this, outcome).forget_checkpoint();
  }
}

void Mirror::repeat_rounds() {
  for (Clock::time_point sweep_due; !stopped_;) {
    const Clock::time_point started = Clock::now();
    const Depth depth = started >= sweep_due ? Depth::everything : Depth::documents;
    Clock::duration rest = shortest_rest;
    try {
      round(depth);
    } catch (const Error& error) {
      if (stopped_) return;
      if (!options_.live || !has_swept_) throw;
      observer_.on_retry(error);
      rest = shortest_sweep_interval;
    }
    if (!options_.live) return;
    const Clock::duration due = (Clock::now() - started) * rest_per_work;
    if (depth == Depth::everything) {
      sweep_due = Clock::now() + std::clamp(due, shortest_sweep_interval, longest_sweep_interval);
    } else {
      rest = std::clamp(due, rest, longest_rest);
    }
    std::unique_lock lock(mutex_);
    stopping_.wait_for(lock, rest, [this] { return stopped_.load(); });
  }
}

void Mirror::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  for (const auto& replication : running_) replication->stop();
  stopping_.notify_all();
}

Mirror::Extent Mirror::extent() const {
  const std::lock_guard lock(mutex_);
  Extent extent{.docs_written = docs_written_};
  auto done = static_cast<double>(visited_);
  for (const auto& replication : running_) {
    const Status status = replication->progress().directions.front();
    extent.docs_written += status.counters.docs_written;
    const auto checked = static_cast<double>(status.counters.missing_checked);
    done += checked / (checked + static_cast<double>(status.pending.value_or(0)) + 1);
  }
  if (!has_swept_) extent.fraction = done / static_cast<double>(std::max<size_t>(databases_, 1));
  return extent;
}

void Mirror::round(Depth depth) {
  const std::vector<std::string> at_source = source_.database_names();
  const std::vector<std::string> names = choose(at_source, depth);
  const std::vector<std::string> sequences =
      options_.live ? source_.update_seqs(names) : std::vector<std::string>(names.size());
  std::set<std::string> at_target;
  if (depth == Depth::everything) {
    for (std::string& name : target_.database_names()) at_target.insert(std::move(name));
    if (options_.deletes) delete_absent(at_source, at_target);
  }

  std::atomic<bool> is_whole = true;
  {
    ThreadPool pool(parallel_databases);
    const std::lock_guard lock(mutex_);
    databases_ = names.size();
    for (size_t index = 0; index < names.size(); ++index) {
      // One that is new, or that failed, waits for the next sweep.
      const auto copied = copied_through_.find(names[index]);
      if (depth == Depth::documents &&
          (copied == copied_through_.end() || copied->second == sequences[index]))
        continue;
      const bool is_new = depth == Depth::everything && !at_target.contains(names[index]);
      const auto action = is_new ? MirroredDatabase::Action::created : MirroredDatabase::Action::updated;
      pool.post([&, index, action] {
        if (!visit({.name = names[index], .action = action}, depth, sequences[index])) is_whole = false;
      });
    }
  }
  if (depth == Depth::documents || stopped_) return;
  {
    const std::lock_guard lock(mutex_);
    has_swept_ = true;
  }
  observer_.on_sweep(is_whole);
}

bool Mirror::is_wanted(const std::string& name) const {
  return options_.only.empty() || std::count(options_.only.begin(), options_.only.end(), name) > 0;
}

std::vector<std::string> Mirror::choose(std::vector<std::string> names, Depth depth) {
  for (const std::string& name : options_.only) {
    if (!has_swept_ && std::count(names.begin(), names.end(), name) == 0)
      throw not_found(concat("The source has no database `", name, "`."));
  }
  std::erase_if(names, [&](const std::string& name) {
    if (!is_wanted(name)) return true;
    if (options_.with_jobs || !is_replicator_database(name)) return !is_mirrored(name);
    if (depth == Depth::everything && !has_swept_ && source_.open(name)->info()["doc_count"].integer() > 0)
      report({.name = name, .action = MirroredDatabase::Action::jobs_left_out});
    return true;
  });
  return names;
}

void Mirror::delete_absent(const std::vector<std::string>& at_source,
                           const std::set<std::string>& at_target) {
  const std::set<std::string> kept(at_source.begin(), at_source.end());
  for (const std::string& name : at_target) {
    if (kept.contains(name) || !is_wanted(name) || name.starts_with('_') || is_replicator_database(name))
      continue;
    throw_if_stopped();
    target_.remove(name);
    report({.name = name, .action = MirroredDatabase::Action::deleted});
  }
}

bool Mirror::visit(MirroredDatabase outcome, Depth depth, const std::string& update_seq) {
  if (stopped_) return false;
  try {
    Visit visit(*this, outcome);
    depth == Depth::everything ? visit.copy_everything() : visit.copy_documents();
  } catch (...) {
    if (!stopped_) outcome.error = current_error();
  }
  report(outcome);
  const std::lock_guard lock(mutex_);
  ++visited_;
  if (outcome.error) {
    copied_through_.erase(outcome.name);
  } else if (options_.live) {
    copied_through_[outcome.name] = update_seq;
  }
  if (outcome.doc_write_failures > 0) incomplete_.insert(outcome.name);
  return !outcome.error && !incomplete_.contains(outcome.name);
}

void Mirror::report(const MirroredDatabase& outcome) {
  const std::lock_guard lock(observer_mutex_);
  observer_.on_database(outcome);
}

void Mirror::replicate(Specification specification, MirroredDatabase& outcome) {
  const auto on_refusal = [this, &outcome](size_t /*direction*/, const Refusal& refusal) {
    const std::lock_guard lock(observer_mutex_);
    observer_.on_refusal(outcome.name, refusal);
  };
  std::unique_lock lock(mutex_);
  throw_if_stopped();
  const auto replication = replicator_.start(std::move(specification), {.on_refusal = on_refusal});
  running_.insert(replication);
  lock.unlock();
  const Status status = replication->wait().directions.front();
  lock.lock();
  running_.erase(replication);
  docs_written_ += status.counters.docs_written;
  outcome.docs_written += status.counters.docs_written;
  outcome.doc_write_failures += status.counters.doc_write_failures;
  if (status.activity == Activity::failed) throw Error(*status.error);
  throw_if_stopped();
}

void Mirror::throw_if_stopped() const {
  if (stopped_) throw Error("interrupted", "Interrupted.");
}

}  // namespace coppice::replication
