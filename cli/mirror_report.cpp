#include "cli/mirror_report.hpp"

#include "cli/terminal.hpp"

namespace coppice::cli {
namespace {

using replication::MirroredDatabase;
using Action = MirroredDatabase::Action;

std::string_view action_name(Action action) {
  constexpr std::string_view names[] = {"updated", "created", "deleted", "left_out"};
  return names[static_cast<size_t>(action)];
}

std::string reason_of(const MirroredDatabase& outcome) { return outcome.error ? outcome.error->what() : ""; }

/// Empty if nothing was done.
std::string describe(const MirroredDatabase& outcome) {
  std::string text;
  const auto add = [&](bool applies, std::string_view part) {
    if (applies) text += concat(text.empty() ? outcome.name + ": " : ", ", part);
  };
  add(outcome.action == Action::created && !outcome.error, "created");
  add(outcome.action == Action::deleted, "deleted");
  add(outcome.docs_written > 0, concat(outcome.docs_written, " copied"));
  add(outcome.doc_write_failures > 0, concat(outcome.doc_write_failures, " refused"));
  add(outcome.local_docs_written > 0, counted(outcome.local_docs_written, "local document"));
  return text;
}

void write_counts(JsonWriter& writer, const MirroredDatabase& outcome) {
  writer.field("docs_written", outcome.docs_written).field("doc_write_failures", outcome.doc_write_failures);
  writer.field("local_docs_written", outcome.local_docs_written);
  if (outcome.error) writer.field("error", outcome.error->name()).field("reason", reason_of(outcome));
}

void add_counts(MirroredDatabase& total, const MirroredDatabase& more) {
  total.docs_written += more.docs_written;
  total.doc_write_failures += more.doc_write_failures;
  total.local_docs_written += more.local_docs_written;
}

}  // namespace

void MirrorReport::add(const MirroredDatabase& outcome) {
  last_warning_.clear();
  MirroredDatabase& total = databases_[outcome.name];
  if (outcome.error && reason_of(outcome) != reason_of(total))
    complain(concat(outcome.name, ": ", reason_of(outcome)));
  if (outcome.action == Action::jobs_left_out)
    complain(outcome.name + " was left out, since the target would run its jobs (--jobs copies it)");
  if (const std::string line = describe(outcome); !line.empty()) say(line);

  add_counts(total, outcome);
  if (outcome.action != Action::updated) total.action = outcome.action;
  total.error = outcome.error;
}

void MirrorReport::add_refusal(const std::string& database, const replication::Refusal& refusal) const {
  complain(concat(database, ": ", to_json(refusal.id).text(), ' ', refusal.rev.str(),
                  " was not copied: ", refusal.error.name(), ": ", refusal.error.reason()));
}

void MirrorReport::warn_of_retry(const Error& error) {
  if (std::exchange(last_warning_, error.what()) != error.what()) complain("retrying: " + last_warning_);
}

void MirrorReport::add_take_over(std::string uuid) {
  uuid_ = std::move(uuid);
  say("The target now has the source's uuid, " + uuid_);
}

Exit MirrorReport::finish(Exit ending) const {
  MirroredDatabase total;
  uint64_t mirrored = 0;
  std::string rows;
  JsonWriter writer(rows);
  writer.begin_array();
  for (const auto& [name, outcome] : databases_) {
    add_counts(total, outcome);
    if (outcome.error) total.error = outcome.error;
    const bool is_copy = outcome.action == Action::updated || outcome.action == Action::created;
    mirrored += is_copy && !outcome.error ? 1 : 0;
    write_counts(writer.begin_object().field("name", name).field("action", action_name(outcome.action)),
                 outcome);
    writer.end_object();
  }
  writer.end_array();

  const bool is_partial = ending == Exit::success && total.doc_write_failures > 0;
  const Exit status = total.error ? Exit::failure : is_partial ? Exit::partial : ending;
  if (form_ == Form::lines) {
    print_line(concat(counted(mirrored, "database"),
                      ending == Exit::interrupted ? " visited, " : " mirrored, ", total.docs_written,
                      " copied", ending == Exit::interrupted ? " (stopped)" : ""));
    return status;
  }
  std::string text;
  JsonWriter result(text);
  write_counts(result.begin_object().field("ok", status == Exit::success), total);
  if (!uuid_.empty()) result.field("uuid", uuid_);
  result.field("databases", JsonView::trusted(rows)).end_object();
  print_json(JsonView::trusted(text));
  return status;
}

void MirrorReport::say(std::string_view line) const {
  try {
    if (form_ == Form::lines) print_line(line);
  } catch (const Error&) {
    // A standby goes on although nobody reads its log. The last line will fail in the open.
  }
}

}  // namespace coppice::cli
