#include "cli/replication_report.hpp"

#include <algorithm>

#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

using replication::Activity;
using replication::Progress;
using replication::Status;

std::string_view state_name(Activity activity) {
  return activity == Activity::completed ? "completed" : activity == Activity::failed ? "failed" : "stopped";
}

uint64_t total(const Progress& progress, uint64_t replication::Counters::* counter) {
  uint64_t sum = 0;
  for (const Status& status : progress.directions) sum += status.counters.*counter;
  return sum;
}

bool any_is(const Progress& progress, Activity activity) {
  return std::any_of(progress.directions.begin(), progress.directions.end(),
                     [&](const Status& status) { return status.activity == activity; });
}

void write_counters(JsonWriter& writer, const Progress& progress) {
  using replication::Counters;
  writer.field("missing_checked", total(progress, &Counters::missing_checked));
  writer.field("docs_read", total(progress, &Counters::docs_read));
  writer.field("docs_written", total(progress, &Counters::docs_written));
  writer.field("doc_write_failures", total(progress, &Counters::doc_write_failures));
  writer.field("docs_purged", total(progress, &Counters::docs_purged));
  for (const Status& status : progress.directions) {
    if (status.activity != Activity::failed) continue;
    writer.field("error", status.error->name()).field("reason", status.error->reason());
    return;
  }
}

}  // namespace

ReplicationReport::ReplicationReport(std::string source, std::string target, Flags flags)
    : names_{std::move(source), std::move(target)}, flags_(flags) {}

void ReplicationReport::show_progress(const Progress& progress) {
  const uint64_t written = total(progress, &replication::Counters::docs_written);
  const uint64_t checked = total(progress, &replication::Counters::missing_checked);
  uint64_t pending = 0;
  for (const Status& status : progress.directions) pending += status.pending.value_or(0);

  const std::lock_guard lock(mutex_);
  if (any_is(progress, Activity::retrying)) {
    line_->show_state(written, "waiting to retry");
  } else if (!any_is(progress, Activity::copying)) {
    line_->show_state(written, any_is(progress, Activity::connecting) ? "connecting" : "up to date");
  } else if (flags_.live) {
    line_->show_state(written, counted(pending, "change") + " to read");
  } else {
    line_->show(written, fraction_of(checked, checked + pending));
  }
}

void ReplicationReport::warn_of_retries(const Progress& progress) {
  const std::lock_guard lock(mutex_);
  const auto retrying =
      std::find_if(progress.directions.begin(), progress.directions.end(),
                   [](const Status& status) { return status.activity == Activity::retrying; });
  const std::string warning = retrying == progress.directions.end() ? "" : retrying->error->reason();
  if (std::exchange(last_warning_, warning) != warning && !warning.empty()) complain("retrying: " + warning);
}

void ReplicationReport::add_refusal(size_t direction, const replication::Refusal& refusal) {
  const std::lock_guard lock(mutex_);
  complain(concat(to_json(refusal.id).text(), ' ', refusal.rev.str(), " was not copied to ",
                  names_[1 - direction], ": ", refusal.error.name(), ": ", refusal.error.reason()));
}

Exit ReplicationReport::finish(const Progress& progress) {
  const std::lock_guard lock(mutex_);
  line_.reset();
  if (flags_.json) {
    print_json(result_json(progress));
  } else {
    print_summary(progress);
  }
  std::string last;
  for (const Status& direction : progress.directions) {
    if (direction.activity != Activity::failed ||
        std::exchange(last, direction.error->reason()) == direction.error->reason())
      continue;
    const bool is_missing = direction.error->name() == "db_not_found";
    complain(concat(last, !is_missing     ? ""
                          : flags_.create ? ": no such database"
                                          : ": no such database (--create makes a missing target)"));
  }
  return exit_status(progress);
}

void ReplicationReport::print_summary(const Progress& progress) const {
  for (size_t index = 0; index < progress.directions.size(); ++index) {
    const Status& status = progress.directions[index];
    const replication::Counters& counters = status.counters;
    if (any_is(progress, Activity::failed) && counters.missing_checked == 0) continue;
    std::string line =
        concat(names_[index], " -> ", names_[1 - index], ": ", counters.docs_written, " copied");
    if (counters.doc_write_failures > 0) line += concat(", ", counters.doc_write_failures, " refused");
    if (counters.docs_purged > 0) line += concat(", ", counters.docs_purged, " withdrawn and purged");
    if (const uint64_t standing = status.refused ? status.refused->size() : 0;
        standing > counters.doc_write_failures)
      line +=
          concat(", ", standing - counters.doc_write_failures, " refused earlier (--retry sends them again)");
    if (status.activity != Activity::completed) line += concat(" (", state_name(status.activity), ')');
    print_line(line);
  }
}

Json ReplicationReport::result_json(const Progress& progress) const {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("ok", exit_status(progress) == Exit::success);
  write_counters(writer, progress);
  writer.key("directions").begin_array();
  for (size_t index = 0; index < progress.directions.size(); ++index) {
    const Status& status = progress.directions[index];
    writer.begin_object().field("source", names_[index]).field("target", names_[1 - index]);
    writer.field("state", state_name(status.activity)).field("streamed", status.streamed);
    writer.field("last_seq", status.through_seq.view());
    write_counters(writer, {.directions = {status}});
    const replication::RefusedList refused = status.refused ? *status.refused : replication::RefusedList();
    writer.field("refused", refused.rows()).field("refused_unlisted", refused.unlisted()).end_object();
  }
  writer.end_array().end_object();
  return Json::trusted(std::move(text));
}

Exit ReplicationReport::exit_status(const Progress& progress) const {
  if (any_is(progress, Activity::failed)) return Exit::failure;
  if (any_is(progress, Activity::stopped) && !flags_.live) return Exit::interrupted;
  return total(progress, &replication::Counters::doc_write_failures) > 0 ? Exit::partial : Exit::success;
}

}  // namespace coppice::cli
