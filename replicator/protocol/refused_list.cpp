#include "replicator/protocol/refused_list.hpp"

#include <algorithm>
#include <utility>

#include "replicator/tuning.hpp"
#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

// A revision's id, and JSON's own text.
constexpr size_t row_overhead = 80;

size_t row_bytes(std::string_view id, const Error& error) {
  return row_overhead + id.size() + error.name().size() + error.reason().size();
}

}  // namespace

RefusedList RefusedList::of(JsonView checkpoint) {
  RefusedList list;
  for (const JsonView row : checkpoint["refused"].elements()) {
    if (list.rows_.size() == 2 * limits::listed_refusals) break;
    try {
      list.put(Refusal::from_json(row));
    } catch (const Error&) {
      // Others can write to a checkpoint too, and a row that names no revision cannot be sent again.
    }
  }
  list.unlisted_ = std::max<int64_t>(checkpoint["unlisted"].integer().value_or(0), 0);
  if (!checkpoint["unlisted_since"].is_null()) list.unlisted_since_ = Json(checkpoint["unlisted_since"]);
  list.rights_ = checkpoint["rights"].string();
  return list;
}

void RefusedList::merge(const RefusedList& other) {
  if (other.empty()) return;
  if (empty()) rights_ = other.rights_;
  if (rights_ != other.rights_) rights_.clear();
  for (Refusal& refusal : other.rows()) put(std::move(refusal));
  if (other.unlisted_ == 0) return;
  // Sequences cannot be ordered, so where two differ only the beginning is surely before both.
  unlisted_since_ =
      unlisted_ == 0 || unlisted_since_ == other.unlisted_since_ ? other.unlisted_since_ : Json();
  unlisted_ = std::max(unlisted_, other.unlisted_);
}

void RefusedList::add(Refusal refusal, const Json& finished_seq) {
  ++version_;
  const bool has_room = rows_.size() < limits::listed_refusals &&
                        bytes_ + row_bytes(refusal.id, refusal.error) <= limits::listed_refusal_bytes;
  if (has_room || lists(refusal.id, refusal.rev)) return put(std::move(refusal));
  if (unlisted_++ == 0) unlisted_since_ = finished_seq;
}

void RefusedList::forget(const std::string& id) {
  if (rows_.empty()) return;
  for (auto row = rows_.lower_bound({id, RevId()}); row != rows_.end() && row->first.first == id;)
    row = erase(row);
}

void RefusedList::begin_retry() {
  for (auto& [key, row] : rows_) row.is_on_trial = true;
}

void RefusedList::end_retry(std::string rights) {
  set_rights(std::move(rights));
  for (auto row = rows_.begin(); row != rows_.end();)
    row = row->second.is_on_trial ? erase(row) : std::next(row);
}

Json RefusedList::take_unlisted() {
  ++version_;
  unlisted_ = 0;
  return std::exchange(unlisted_since_, {});
}

void RefusedList::set_rights(std::string rights) {
  if (!empty() && rights != rights_) ++version_;
  rights_ = std::move(rights);
}

std::vector<Refusal> RefusedList::rows() const {
  std::vector<Refusal> rows;
  for (const auto& [key, row] : rows_) rows.push_back({key.first, key.second, row.error});
  return rows;
}

void RefusedList::write_members(JsonWriter& writer) const {
  if (empty()) return;
  writer.field("refused", rows()).field("rights", rights_);
  if (unlisted_ > 0) writer.field("unlisted", unlisted_).field("unlisted_since", unlisted_since_.view());
}

void RefusedList::put(Refusal refusal) {
  std::pair key(std::move(refusal.id), std::move(refusal.rev));
  if (const auto old = rows_.find(key); old != rows_.end()) erase(old);
  bytes_ += row_bytes(key.first, refusal.error);
  rows_.emplace(std::move(key), Row{std::move(refusal.error)});
}

RefusedList::Rows::iterator RefusedList::erase(Rows::iterator row) {
  ++version_;
  bytes_ -= row_bytes(row->first.first, row->second.error);
  return rows_.erase(row);
}

}  // namespace coppice::replication
