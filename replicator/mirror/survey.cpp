#include "replicator/mirror/survey.hpp"

#include <algorithm>

#include "support/random.hpp"

namespace coppice::replication {
namespace {

/// Where CouchDB's replicator, ours and PouchDB keep sequences, in a checkpoint and in its history.
constexpr std::string_view sequence_fields[] = {"last_seq", "source_last_seq", "recorded_seq",
                                                "start_last_seq", "end_last_seq"};

FeedPosition end_of(Replica& replica) { return parse_feed_position(replica.info()["update_seq"].string()); }

bool is_source_sequence(JsonView value, const PositionMap& map) {
  return map.knows(parse_feed_position(value.string()));
}

void write_translated(JsonWriter& writer, JsonView save, const PositionMap& map) {
  writer.begin_object();
  for (const JsonMember& member : save.members()) {
    const std::string_view name = member.raw_name();
    if (std::count(std::begin(sequence_fields), std::end(sequence_fields), name) > 0) {
      writer.field(name, map.translate(parse_feed_position(member.value.string())).value_or("0"));
    } else if (name == "counter") {
      // Our replicator believes the copy with the lower counter, and its own is not translated.
      writer.field(name, std::max<int64_t>(member.value.integer().value_or(0), 1) - 1);
    } else if (name == "history" && member.value.is_array() && !member.value.elements().empty()) {
      // Matching an older session, a client would take the sequence from its own copy.
      write_translated(writer.key(name).begin_array(), *member.value.elements().begin(), map);
      writer.end_array();
    } else {
      writer.field(member);
    }
  }
  writer.end_object();
}

}  // namespace

Survey::Survey(Replica& source, Replica& target, Pause pause)
    : source_(source),
      target_(target),
      pause_(std::move(pause)),
      map_(target.position_map()),
      saved_(to_json(map_)),
      hasher_(random_uuid()) {
  const FeedPosition end = end_of(source);
  if (!map_.knows(end)) map_ = {};
  // A source whose sequences cannot be read gets an empty map, so its readers start again.
  if (end.empty()) return;
  for (const auto& [log, sequence] : end) map_.log_number(log);
  read_source();
}

void Survey::read_source() {
  for (LeafPage page{.last_seq = map_.source_seq()}; !page.is_last;) {
    pause_();
    FeedPosition before = parse_feed_position(page.last_seq);
    page = source_.changes(page.last_seq, RowSequences::with);
    for (size_t index = 0; index < page.rows.size(); ++index) {
      // A row does not say which log it is from, but that log has moved.
      FeedPosition after = parse_feed_position(page.sequences[index]);
      const uint64_t hash = hasher_.hash(page.rows[index])[0];
      for (const auto& [log, sequence] : after) {
        if (before[log] != sequence) sightings_.push_back({hash, map_.log_number(log), sequence});
      }
      before = std::move(after);
    }
    if (!page.rows.empty()) map_.set_source_seq(page.last_seq);
  }
  std::sort(sightings_.begin(), sightings_.end());
}

PositionMap Survey::finish() {
  for (LeafPage page{.last_seq = map_.target_seq()}; !page.is_last && map_.source_seq() != "0";) {
    pause_();
    page = target_.changes(page.last_seq, RowSequences::with);
    const bool can_go_on = mark(page);
    map_.thin();
    if (!can_go_on) break;
  }
  if (to_json(map_) != saved_) target_.save(map_);
  return std::move(map_);
}

std::span<const Survey::Sighting> Survey::sightings_of(const Leaves& leaves) {
  const auto [first, last] =
      std::equal_range(sightings_.begin(), sightings_.end(), Sighting{hasher_.hash(leaves)[0]},
                       [](const Sighting& left, const Sighting& right) { return left.hash < right.hash; });
  return {first, last};
}

bool Survey::mark(LeafPage& page) {
  std::vector<std::span<const Sighting>> sightings;
  std::vector<Leaves> unsighted;
  for (const Leaves& row : page.rows) {
    if (sightings.emplace_back(sightings_of(row)).empty()) unsighted.push_back(row);
  }
  // If the source holds those at all, then so does a reader at its end as of afterwards.
  const std::set<std::string> foreign =
      unsighted.empty() ? std::set<std::string>() : source_.unknown(unsighted);
  const FeedPosition end = unsighted.empty() ? FeedPosition() : end_of(source_);

  for (size_t index = 0; index < page.rows.size(); ++index) {
    for (const Sighting& sighting : sightings[index]) map_.require(sighting.log, sighting.sequence);
    if (sightings[index].empty()) {
      if (end.empty() || foreign.contains(page.rows[index].id)) return false;
      for (const auto& [log, sequence] : end) map_.require(map_.log_number(log), sequence);
    }
    map_.pass(std::move(page.sequences[index]));
  }
  return true;
}

std::string translate_checkpoint(std::string_view body, const PositionMap& map) {
  const JsonView checkpoint = JsonView::trusted(body);
  if (!is_source_sequence(checkpoint["last_seq"], map) &&
      !is_source_sequence(checkpoint["source_last_seq"], map))
    return std::string(body);
  std::string translated;
  JsonWriter writer(translated);
  write_translated(writer, checkpoint, map);
  return translated;
}

}  // namespace coppice::replication
