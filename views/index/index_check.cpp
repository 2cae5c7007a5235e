#include "views/index/index_check.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace coppice {
namespace {

constexpr size_t balance_count = 16'384;
/// Documents are named from this many balances at most: about one document in 250.
constexpr size_t max_balances_named = 64;
constexpr size_t rows_per_step = 20'000;

uint64_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

IndexReader current_if_built(IndexSet& indexes, const DocumentStore& database,
                             const IndexDefinitionPtr& definition) {
  IndexReader index = indexes.read(database, definition, Freshness::stale);
  return index.sequence() == 0 ? index : indexes.read(database, definition);
}

}  // namespace

IndexCheck::IndexCheck(IndexSet& indexes, const DocumentStore& database, IndexDefinitionPtr definition)
    : definition_(std::move(definition)),
      purge_seq_(database.state().purge_seq),
      index_(current_if_built(indexes, database, definition_)),
      reader_(database.read()),
      balances_(balance_count) {
  if (index_.sequence() == 0) return;
  for (DocumentHead& head : reader_.changes(index_.sequence(), SIZE_MAX)) changed_.insert(std::move(head.id));
  for (std::string& id : reader_.purged_since(purge_seq_).value_or(std::vector<std::string>()))
    changed_.insert(std::move(id));
}

bool IndexCheck::step(CheckReport& report) {
  if (index_.sequence() == 0) return false;
  if (map_documents() || read_rows(report) || start_naming()) return true;
  ++report.indexes;
  for (const auto& [id, balance] : suspects_) {
    if (balance != 0) add_fault(id, "does not have the rows that the document gives now.", report);
  }
  return false;
}

double IndexCheck::progress() const {
  return is_naming_ ? 1
                    : static_cast<double>(mapped_to_) / static_cast<double>(reader_.state().update_seq + 1);
}

bool IndexCheck::map_documents() {
  std::vector<DocumentHead> heads = reader_.changes(mapped_to_, reader_.batch_size());
  if (heads.empty()) return false;
  mapped_to_ = heads.back().sequence;
  std::erase_if(heads, [&](const DocumentHead& head) {
    return (!definition_->include_deleted && head.winner().deleted) ||
           (!definition_->include_design && is_design_id(head.id));
  });
  // A source belongs to one thread, and the next step may be on another.
  const std::unique_ptr<RowSource> source = definition_->row_source();
  const std::vector<Document> documents = reader_.load_winners(heads);
  for (size_t index = 0; index < heads.size(); ++index) {
    source->map(heads[index], documents[index], [&](size_t view, JsonView key, JsonView value) {
      weigh(Side::documents, view, heads[index].id, key, value);
    });
  }
  return true;
}

bool IndexCheck::read_rows(CheckReport& report) {
  if (view_ == definition_->reducers.size()) return false;
  const uint64_t step_end = rows_read_ + rows_per_step;
  const KeyRange rest{last_position_.empty() ? "" : key_after(last_position_),
                      std::string(1, after_every_key)};
  bool is_ordered = true;
  index_.scan(view_, rest, Direction::ascending, [&](const IndexRow& row) {
    is_ordered = row.position > last_position_;
    last_position_ = row.position;
    weigh(Side::index, view_, row.id, row.key, row.value);
    return ++rows_read_ < step_end && is_ordered;
  });
  if (rows_read_ == step_end && is_ordered) return true;
  if (!is_naming_ && (!is_ordered || rows_read_ != index_.count(view_)))
    add_fault("", is_ordered ? "miscounts its rows." : "has rows out of order.", report);
  ++view_;
  last_position_.clear();
  rows_read_ = 0;
  return true;
}

void IndexCheck::weigh(Side side, size_t view, std::string_view id, JsonView key, JsonView value) {
  if (!changed_.empty() && changed_.contains(std::string(id))) return;
  const uint64_t id_hash = hash_of(id);
  const uint64_t hash = (id_hash + view) * (hash_of(key.text()) | 1) ^ hash_of(value.text());
  const uint64_t weight = side == Side::documents ? hash : -hash;
  uint64_t& balance = balances_[id_hash % balance_count];
  if (!is_naming_) {
    balance += weight;
  } else if (balance != 0) {
    suspects_[std::string(id)] += weight;
  }
}

bool IndexCheck::start_naming() {
  if (is_naming_) return false;
  size_t unsettled = 0;
  for (uint64_t& balance : balances_) {
    if (balance != 0 && ++unsettled > max_balances_named) balance = 0;
  }
  if (unsettled == 0) return false;
  is_naming_ = true;
  mapped_to_ = 0;
  view_ = 0;
  return true;
}

void IndexCheck::add_fault(std::string id, std::string_view problem, CheckReport& report) const {
  report.add({"index", std::move(id), concat("The index of ", definition_->design_id, ' ', problem)});
}

}  // namespace coppice
