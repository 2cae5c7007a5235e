#include "replicator/protocol/checkpoint.hpp"

#include <algorithm>

#include "support/dates.hpp"
#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

constexpr int replication_id_version = 4;

// A checkpoint and each entry of its history have these two fields.
uint64_t counter_of(JsonView save) { return std::max<int64_t>(save["counter"].integer().value_or(0), 0); }
std::string session_of(JsonView save) { return save["session_id"].string(); }

JsonView find_session(JsonView checkpoint, const std::string& session) {
  for (const JsonView entry : checkpoint["history"].elements()) {
    if (session_of(entry) == session) return entry;
  }
  return {};
}

/// The sessions that both sides went through, newest first, each as far as both got.
std::vector<Json> shared_history(JsonView source_copy, JsonView target_copy, size_t limit) {
  std::vector<Json> shared;
  size_t examined = 0;
  for (const JsonView on_target : target_copy["history"].elements()) {
    if (++examined > limits::checkpoint_history || shared.size() == limit) break;
    const JsonView on_source = find_session(source_copy, session_of(on_target));
    if (!on_source.exists()) continue;
    shared.emplace_back(counter_of(on_source) < counter_of(on_target) ? on_source : on_target);
  }
  return shared;
}

void write_deliveries(JsonWriter& writer, const Deliveries& deliveries) {
  if (deliveries.sequences.empty()) return;
  writer.field("target_instance", deliveries.instance).field("delivered", deliveries.sequences);
}

void write_counters(JsonWriter& writer, const Counters& counters) {
  writer.field("missing_checked", counters.missing_checked).field("missing_found", counters.missing_found);
  writer.field("docs_read", counters.docs_read).field("docs_written", counters.docs_written);
  writer.field("doc_write_failures", counters.doc_write_failures);
  writer.field("bulk_get_docs", counters.bulk_get_docs)
      .field("bulk_get_attempts", counters.bulk_get_attempts);
}

}  // namespace

Stamp Stamp::of(JsonView checkpoint) { return {session_of(checkpoint), counter_of(checkpoint)}; }

bool Stamp::is_reached_by(JsonView checkpoint) const {
  return counter == 0 || counter_of(find_session(checkpoint, session)) >= counter;
}

Deliveries Deliveries::of(JsonView checkpoint) {
  return {checkpoint["target_instance"].string(), SequenceRanges::from_json(checkpoint["delivered"])};
}

Deliveries Deliveries::agreed(JsonView one_copy, JsonView other_copy) {
  return Stamp::of(one_copy) == Stamp::of(other_copy) ? of(one_copy) : Deliveries();
}

Json abridge_checkpoint(JsonView checkpoint) {
  if (!checkpoint.is_object()) return {};
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("session_id", session_of(checkpoint)).field("counter", counter_of(checkpoint));
  write_deliveries(writer, Deliveries::of(checkpoint));
  writer.end_object();
  return Json::trusted(std::move(text));
}

std::vector<std::string> withdrawn_in(JsonView checkpoint) {
  std::vector<std::string> ids;
  for (const JsonView id : checkpoint["withdrawn"].elements()) ids.push_back(id.string());
  return ids;
}

CheckpointLog::CheckpointLog(Session session, JsonView source_copy, JsonView target_copy)
    : session_(std::move(session)),
      since_(session_.default_since),
      counter_(std::max(counter_of(source_copy), counter_of(target_copy))),
      deliveries_(Deliveries::agreed(source_copy, target_copy)) {
  const bool target_alone = target_copy["target_only"].is_true();
  earlier_sessions_ =
      shared_history(target_alone ? target_copy : source_copy, target_copy, session_.history_limit - 1);
  if (!earlier_sessions_.empty()) {
    since_ = Json(earlier_sessions_.front()["recorded_seq"]);
    earlier_refusals_ = RefusedList::of(target_copy);
    if (!target_alone) earlier_refusals_.merge(RefusedList::of(source_copy));
  }
  if (deliveries_.instance != session_.target_instance) deliveries_ = {session_.target_instance, {}};
}

Json CheckpointLog::document(const Reached& reached, Milliseconds now) const {
  const JsonView through_seq = reached.through_seq;
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("session_id", session_.id).field("source_last_seq", through_seq);
  writer.field("replication_id_version", replication_id_version).field("counter", counter_);
  if (!on_source_) writer.field("target_only", true);
  write_deliveries(writer, deliveries_);
  reached.refused.write_members(writer);
  if (!reached.withdrawn.empty())
    writer.field("withdrawn", std::vector(reached.withdrawn.begin(), reached.withdrawn.end()));

  writer.key("history").begin_array().begin_object().field("session_id", session_.id);
  writer.field("start_time", http_date(session_.started / 1000)).field("end_time", http_date(now / 1000));
  writer.field("start_last_seq", since_.exists() ? since_.view() : JsonView::trusted("0"));
  writer.field("end_last_seq", through_seq).field("recorded_seq", through_seq);
  write_counters(writer, reached.counters);
  writer.field("counter", counter_).end_object();
  for (const Json& entry : earlier_sessions_) writer.value(entry.view());
  writer.end_array().end_object();
  return Json::trusted(std::move(text));
}

}  // namespace coppice::replication
