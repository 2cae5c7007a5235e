#include "replicator/stream/messages.hpp"

#include <algorithm>

#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

// What a client may ask of a feed.
constexpr int64_t most_page_documents = 10'000;
constexpr int64_t most_page_bytes = int64_t{4} << 20;
constexpr Milliseconds shortest_heartbeat = 100;

uint64_t count_member(JsonView message, std::string_view name) {
  return std::max<int64_t>(message[name].integer().value_or(0), 0);
}

int64_t bounded_member(JsonView message, std::string_view name, int64_t lowest, int64_t highest) {
  return std::clamp(message[name].integer().value_or(highest), lowest, highest);
}

Json optional_member(JsonView message, std::string_view name) {
  return message[name].is_null() ? Json() : Json(message[name]);
}

std::string required_string(JsonView message, std::string_view name) {
  std::string text = message[name].string();
  if (text.empty()) throw bad_request(concat("A message in the stream lacks `", name, "`."));
  return text;
}

Json to_bases(const std::vector<Revisions>& bases) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_array();
  for (const Revisions& base : bases)
    writer.begin_object().field("id", base.id).field("revs", base.revs).end_object();
  writer.end_array();
  return Json::trusted(std::move(text));
}

std::vector<Revisions> read_bases(JsonView message) {
  std::vector<Revisions> bases;
  for (const JsonView entry : message["missing_bases"].elements()) {
    Revisions base{.id = required_string(entry, "id")};
    for (const JsonView rev : entry["revs"].elements()) base.revs.push_back(RevId::parse(rev.string()));
    if (!base.revs.empty()) bases.push_back(std::move(base));
  }
  return bases;
}

std::vector<Refusal> read_refusals(JsonView message) {
  if (!message["refused"].is_array()) throw bad_request("A message in the stream lacks `refused`.");
  std::vector<Refusal> refusals;
  for (const JsonView row : message["refused"].elements()) refusals.push_back(Refusal::from_json(row));
  return refusals;
}

void write_lacking(JsonWriter& writer, const std::vector<Lack>& lacking) {
  writer.begin_array();
  for (const auto& [id, rev, cargo] : lacking) {
    writer.begin_object().field("id", id).field("rev", rev).field("attachments", cargo.attachments);
    if (cargo.offset > 0) writer.field("offset", cargo.offset);
    if (cargo.is_arriving) writer.field("arriving", true);
    writer.end_object();
  }
  writer.end_array();
}

std::vector<Lack> read_lacking(JsonView message) {
  std::vector<Lack> lacking;
  for (const JsonView entry : message["lacking"].elements()) {
    Cargo cargo{.offset = count_member(entry, "offset"), .is_arriving = entry["arriving"].is_true()};
    for (const JsonView index : entry["attachments"].elements())
      cargo.attachments.push_back(static_cast<size_t>(index.integer().value_or(-1)));
    lacking.push_back({required_string(entry, "id"), RevId::parse(entry["rev"].string()), std::move(cargo)});
  }
  return lacking;
}

void write_feed(JsonWriter& writer, const FeedOptions& feed) {
  writer.begin_object().field("since", feed.start.since.view()).field("reader", feed.start.target_epoch);
  writer.field("target_instance", feed.start.echoes.instance).field("delivered", feed.start.echoes.sequences);
  writer.field("selection", feed.selection).field("live", feed.live).field("heartbeat", feed.heartbeat);
  if (feed.first_page_bytes > 0) writer.field("first_page_bytes", feed.first_page_bytes);
  writer.field("page_documents", feed.page_documents).field("page_bytes", feed.page_bytes).end_object();
}

FeedOptions read_feed(JsonView feed) {
  return {
      .start = {.since = optional_member(feed, "since"),
                .carry = true,
                .echoes = Deliveries::of(feed),
                .target_epoch = required_string(feed, "reader")},
      .selection = Selection::from_json(feed["selection"]),
      .live = boolean_member(feed, "live"),
      .page_documents = static_cast<size_t>(bounded_member(feed, "page_documents", 1, most_page_documents)),
      .page_bytes = static_cast<size_t>(bounded_member(feed, "page_bytes", 1, most_page_bytes)),
      .first_page_bytes = static_cast<size_t>(count_member(feed, "first_page_bytes")),
      .heartbeat = bounded_member(feed, "heartbeat", shortest_heartbeat, limits::heartbeat)};
}

}  // namespace

Json to_message(const RequestMessage& request) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("epoch", request.epoch);
  if (const auto* message = std::get_if<OpenMessage>(&request.ask)) {
    writer.field("ask", "open").field("id", message->open.checkpoint_id);
    writer.field("reverse_id", message->open.reverse_checkpoint_id);
    if (message->open.side == Side::target) writer.field("target", true);
    if (message->feed) write_feed(writer.key("feed"), *message->feed);
  } else if (const auto* store = std::get_if<StoreParcels>(&request.ask)) {
    writer.field("ask", "store").field("writer", store->source_epoch);
  } else if (std::holds_alternative<Fetch>(request.ask)) {
    writer.field("ask", "fetch");
  } else {
    const auto& save = std::get<SaveCheckpoint>(request.ask);
    writer.field("ask", "checkpoint").field("id", save.id).field("checkpoint", save.checkpoint.view());
    writer.key("previous").begin_object().field("session_id", save.previous.session);
    writer.field("counter", save.previous.counter).end_object();
  }
  writer.end_object();
  return Json::trusted(std::move(text));
}

RequestMessage read_request(JsonView message) {
  RequestMessage request{.epoch = message["epoch"].string()};
  const std::string ask = message["ask"].string();
  if (ask == "open") {
    OpenMessage open{.open = {.side = message["target"].is_true() ? Side::target : Side::source,
                              .checkpoint_id = message["id"].string(),
                              .reverse_checkpoint_id = message["reverse_id"].string()}};
    if (message["feed"].exists()) open.feed = read_feed(message["feed"]);
    request.ask = std::move(open);
  } else if (ask == "store") {
    request.ask = StoreParcels{.source_epoch = message["writer"].string()};
  } else if (ask == "fetch") {
    request.ask = Fetch{.by_hash = true};
  } else if (ask == "checkpoint") {
    request.ask = SaveCheckpoint{.id = required_string(message, "id"),
                                 .checkpoint = Json(message["checkpoint"]),
                                 .previous = Stamp::of(message["previous"])};
  } else {
    throw bad_request(
        "A stream must start with a message that asks to `open`, `store`, `fetch` or `checkpoint`.");
  }
  return request;
}

Json to_message(const Opened& opened) {
  return json_object({{"instance", opened.instance},
                      {"epoch", opened.epoch},
                      {"checkpoint", opened.checkpoint.view()},
                      {"reverse", opened.reverse_checkpoint.view()},
                      {"missing_bases", to_bases(opened.missing_bases).view()},
                      {"rights", opened.rights}});
}

Opened read_opened(JsonView message) {
  return {.streams = true,
          .instance = required_string(message, "instance"),
          .epoch = required_string(message, "epoch"),
          .checkpoint = optional_member(message, "checkpoint"),
          .reverse_checkpoint = optional_member(message, "reverse"),
          .missing_bases = read_bases(message),
          .rights = message["rights"].string()};
}

Json to_message(const ChangesPage& page) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("last_seq", page.last_seq.view()).field("pending", page.pending.value_or(0));
  writer.field("echoes", page.echoes).field("caught_up", page.caught_up);
  if (!page.withdrawn.empty()) writer.field("withdrawn", page.withdrawn);
  writer.end_object();
  return Json::trusted(std::move(text));
}

void read_page_end(JsonView message, ChangesPage& page) {
  page.last_seq = to_json(required_string(message, "last_seq"));
  page.pending = count_member(message, "pending");
  page.echoes = count_member(message, "echoes");
  page.caught_up = message["caught_up"].is_true();
  page.withdrawn = withdrawn_in(message);
}

Json to_message(const Stored& stored) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("held", stored.already_held).field("sequences", stored.sequences);
  if (!stored.missing_bases.empty()) writer.field("missing_bases", to_bases(stored.missing_bases).view());
  if (!stored.lacking.empty()) write_lacking(writer.key("lacking"), stored.lacking);
  writer.key("refused").begin_array();
  for (const Refusal& refusal : stored.refusals) writer.value(refusal);
  writer.end_array().end_object();
  return Json::trusted(std::move(text));
}

void read_stored(JsonView message, Stored& stored) {
  stored.refusals = read_refusals(message);
  stored.lacking = read_lacking(message);
  stored.already_held = count_member(message, "held");
  stored.sequences = SequenceRanges::from_json(message["sequences"]);
  stored.missing_bases = read_bases(message);
}

Json to_message(const Fetched& fetched) { return json_object({{"refused", fetched.refusals}}); }

void read_fetched(JsonView message, Fetched& fetched) { fetched.refusals = read_refusals(message); }

Json to_message(const Error& error) {
  return json_object({{"error", error.name()}, {"reason", error.reason()}});
}

std::optional<Error> read_error(JsonView message) {
  if (!message["error"].exists()) return std::nullopt;
  return peer_error(message);
}

}  // namespace coppice::replication
