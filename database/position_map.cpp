#include "database/position_map.hpp"

#include <algorithm>

#include "database/folder.hpp"
#include "support/json_writer.hpp"

namespace coppice {
namespace {

constexpr std::string_view map_setting = "positions";
constexpr uint64_t rows_per_repeated_row = 16;

Error malformed_map() {
  return bad_request("A map of positions needs `logs`, and `marks` with `rows`, `seq` and `needs`.");
}

uint64_t whole_number(JsonView value) {
  const int64_t number = value.integer().value_or(-1);
  if (number < 0) throw malformed_map();
  return static_cast<uint64_t>(number);
}

PositionMap stored_map(const DocumentStore& store) {
  const std::optional<std::string> text = store.read().setting(map_setting);
  return text ? PositionMap(JsonView::trusted(*text)) : PositionMap();
}

}  // namespace

PositionMap::PositionMap(JsonView json) {
  if (!json.is_object()) throw malformed_map();
  if (json["source_seq"].is_string()) source_seq_ = json["source_seq"].string();
  for (const JsonView log : json["logs"].elements()) logs_.push_back(log.string());
  for (const JsonView entry : json["marks"].elements()) {
    Mark& mark = marks_.emplace_back(Mark{whole_number(entry["rows"]), entry["seq"].string()});
    for (const JsonView need : entry["needs"].elements()) mark.needs.push_back(whole_number(need));
    if (mark.needs.size() > logs_.size() || mark.target_seq.empty()) throw malformed_map();
  }
  if (!marks_.empty()) needs_ = marks_.back().needs;
}

void PositionMap::write_json(JsonWriter& writer) const {
  writer.begin_object().field("source_seq", source_seq_).field("logs", logs_).key("marks").begin_array();
  for (const Mark& mark : marks_) {
    writer.begin_object().field("rows", mark.rows).field("seq", mark.target_seq);
    writer.field("needs", mark.needs).end_object();
  }
  writer.end_array().end_object();
}

std::optional<std::string> PositionMap::translate(const FeedPosition& position) const {
  std::vector<uint64_t> reached;
  for (const std::string& log : logs_) {
    const auto found = position.find(log);
    reached.push_back(found == position.end() ? 0 : found->second);
  }
  const auto first_unreached = std::find_if_not(marks_.begin(), marks_.end(), [&](const Mark& mark) {
    return std::equal(mark.needs.begin(), mark.needs.end(), reached.begin(), std::less_equal());
  });
  if (first_unreached == marks_.begin()) return std::nullopt;
  return std::prev(first_unreached)->target_seq;
}

bool PositionMap::knows(const FeedPosition& position) const {
  return std::any_of(logs_.begin(), logs_.end(),
                     [&](const std::string& log) { return position.contains(log); });
}

size_t PositionMap::log_number(std::string_view name) {
  const auto found = std::find(logs_.begin(), logs_.end(), name);
  if (found != logs_.end()) return static_cast<size_t>(found - logs_.begin());
  logs_.emplace_back(name);
  return logs_.size() - 1;
}

void PositionMap::require(size_t log, uint64_t sequence) {
  if (needs_.size() <= log) needs_.resize(log + 1);
  needs_[log] = std::max(needs_[log], sequence);
}

void PositionMap::pass(std::string target_seq) {
  marks_.push_back({marks_.empty() ? 1 : marks_.back().rows + 1, std::move(target_seq), needs_});
}

void PositionMap::thin() {
  if (marks_.empty()) return;
  const uint64_t total = marks_.back().rows;
  std::vector<Mark> kept;
  for (size_t index = 0; index + 1 < marks_.size(); ++index) {
    const uint64_t next = marks_[index + 1].rows;
    const uint64_t gap_without_it = next - (kept.empty() ? 0 : kept.back().rows);
    if (gap_without_it * rows_per_repeated_row > total - next) kept.push_back(std::move(marks_[index]));
  }
  kept.push_back(std::move(marks_.back()));
  marks_ = std::move(kept);
}

PositionMap read_position_map(const Database& database) {
  database.user().require_server_admin();
  return stored_map(database.store());
}

void save_position_map(const Database& database, const PositionMap& map) {
  database.user().require_server_admin();
  const Json json = to_json(map);
  if (json.text().size() > database.folder().settings()->max_document_size)
    throw Error("document_too_large", "_positions");
  database.store().set_setting(map_setting, json.text());
}

std::optional<std::string> translate_since(const DocumentStore& store, std::string_view since) {
  if (since.find('-') == std::string_view::npos ||
      since.find(store.identity().instance) != std::string_view::npos) {
    return std::nullopt;
  }
  const PositionMap map = stored_map(store);
  return map.target_seq() == "0" ? std::nullopt : map.translate(parse_feed_position(since));
}

}  // namespace coppice
