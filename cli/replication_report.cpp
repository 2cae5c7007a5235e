#include "cli/replication_report.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

using replication::Activity;
using replication::Progress;
using replication::Status;

constexpr int exit_failure = 1;
// As a shell reports a command that Ctrl-C ended.
constexpr int exit_interrupted = 130;

void print(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

/// A peer chooses its ids and reasons, and must not get to drive the terminal with them.
std::string printable(std::string_view text) {
  std::string shown(text);
  std::replace_if(
      shown.begin(), shown.end(), [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, '?');
  return shown;
}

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
  for (const Status& status : progress.directions) {
    if (status.activity != Activity::failed) continue;
    writer.field("error", status.error->name()).field("reason", status.error->reason());
    return;
  }
}

}  // namespace

ReplicationReport::ReplicationReport(std::string source, std::string target,
                                     const ReplicateArguments& arguments)
    : names_{std::move(source), std::move(target)},
      arguments_(arguments),
      shows_progress_(isatty(STDERR_FILENO) != 0) {}

void ReplicationReport::show_progress(const Progress& progress) {
  const uint64_t written = total(progress, &replication::Counters::docs_written);
  std::string line =
      concat(written, " copied, ", total(progress, &replication::Counters::missing_checked), " checked");
  if (any_is(progress, Activity::retrying)) {
    line += ", waiting to retry";
  } else if (any_is(progress, Activity::copying)) {
    uint64_t pending = 0;
    for (const Status& status : progress.directions) pending += status.pending.value_or(0);
    line += concat(", ", pending, " to read");
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - started_;
    if (!arguments_.live)
      line +=
          concat(", ", static_cast<uint64_t>(static_cast<double>(written) / elapsed.count()), " a second");
  } else {
    line += any_is(progress, Activity::connecting) ? ", connecting" : ", up to date";
  }
  const std::lock_guard lock(mutex_);
  replace_progress_line(line);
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
  if (refusals_[direction].size() < replication::limits::listed_refusals)
    refusals_[direction].push_back(refusal);
  complain(concat(to_json(refusal.id).text(), ' ', refusal.rev.str(), " was not copied to ",
                  names_[1 - direction], ": ", refusal.error.name(), ": ", refusal.error.reason()));
}

int ReplicationReport::finish(const Progress& progress) {
  const std::lock_guard lock(mutex_);
  replace_progress_line("");
  const int status = exit_status(progress);
  if (arguments_.json) {
    print_json(progress, status);
  } else {
    print_summary(progress);
  }
  std::string last;
  for (const Status& direction : progress.directions) {
    if (direction.activity != Activity::failed ||
        std::exchange(last, direction.error->reason()) == direction.error->reason())
      continue;
    const bool is_missing = direction.error->name() == "db_not_found";
    complain(concat(last, !is_missing         ? ""
                          : arguments_.create ? ": no such database"
                                              : ": no such database (--create makes a missing target)"));
  }
  return status;
}

void ReplicationReport::complain(std::string_view message) {
  replace_progress_line("");
  print(stderr, concat("coppice: ", printable(message), '\n'));
}

void ReplicationReport::replace_progress_line(std::string_view line) const {
  if (shows_progress_) print(stderr, concat('\r', line, "\x1B[K"));
}

void ReplicationReport::print_summary(const Progress& progress) const {
  for (size_t index = 0; index < progress.directions.size(); ++index) {
    const Status& status = progress.directions[index];
    const replication::Counters& counters = status.counters;
    if (any_is(progress, Activity::failed) && counters.missing_checked == 0) continue;
    std::string line =
        concat(names_[index], " -> ", names_[1 - index], ": ", counters.docs_written, " copied");
    if (counters.doc_write_failures > 0) line += concat(", ", counters.doc_write_failures, " refused");
    if (status.activity != Activity::completed) line += concat(" (", state_name(status.activity), ')');
    print(stdout, printable(line) + '\n');
  }
}

void ReplicationReport::print_json(const Progress& progress, int exit_status) const {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("ok", exit_status == 0);
  write_counters(writer, progress);
  writer.key("directions").begin_array();
  for (size_t index = 0; index < progress.directions.size(); ++index) {
    const Status& status = progress.directions[index];
    writer.begin_object().field("source", names_[index]).field("target", names_[1 - index]);
    writer.field("state", state_name(status.activity)).field("streamed", status.streamed);
    write_counters(writer, {.directions = {status}});
    writer.field("refused", refusals_[index]).end_object();
  }
  writer.end_array().end_object();
  print(stdout, text + '\n');
}

int ReplicationReport::exit_status(const Progress& progress) const {
  if (any_is(progress, Activity::failed) || total(progress, &replication::Counters::doc_write_failures) > 0)
    return exit_failure;
  return any_is(progress, Activity::stopped) && !arguments_.live ? exit_interrupted : 0;
}

}  // namespace coppice::cli
