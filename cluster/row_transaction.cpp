#include "cluster/row_transaction.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "cluster/tuning.hpp"

namespace coppice::mongodb {
namespace {

/// Gathers a write command's statements, and sends them before they outgrow it.
class Statements {
 public:
  Statements(Transactions::Session& session, const char* command, const char* collection, const char* field)
      : session_(session), command_(command), collection_(collection), field_(field) {}

  void add(const Bson& statement) {
    statements_.push(statement);
    if (statements_.elements().byte_size() > tuning::max_message_bytes ||
        statements_.size() >= tuning::max_ids_per_command)
      send();
  }

  void send() {
    if (statements_.size() > 0)
      session_.run(Bson(command_, collection_).add(field_, std::exchange(statements_, {})));
  }

 private:
  Transactions::Session& session_;
  const char* command_;
  const char* collection_;
  const char* field_;
  BsonArray statements_;
};

}  // namespace

struct RowTransaction::Plan {
  using Row = std::pair<RowName, std::string_view>;

  std::vector<RowName> erased;
  std::vector<Row> replaced;
  std::vector<Row> inserted;
  /// What the rows point into, but for pieces.
  std::deque<std::string> values;
};

bool RowTransaction::get_and_lock(std::string_view key, std::string& value) const {
  const RowName row = table_.place_of(key).row;
  if (locked_.insert(row.id).second) {
    // Only a write takes MongoDB's lock on a row.
    const Bson reply = run(Bson("findAndModify", table_.collection())
                               .add("query", table_.filter(row))
                               .add("update", Bson("$inc", Bson("locks", 1))));
    rows_.try_emplace(row.id, reply["value"]["v"].bytes());
  }
  return get(key, value);
}

void RowTransaction::fetch(std::span<const RowName> rows, RowVisitor visit) const {
  std::vector<RowName> unknown;
  for (const RowName& row : rows) {
    if (!rows_.contains(row.id)) unknown.push_back(row);
  }
  RowReader::fetch(unknown,
                   [&](size_t index, std::string_view values) { rows_[unknown[index].id] = values; });
  for (size_t index = 0; index < rows.size(); ++index) {
    if (const std::string& values = rows_[rows[index].id]; !values.empty()) visit(index, values);
  }
}

void RowTransaction::write(const WriteBatch& batch) {
  std::vector<std::pair<Table::Place, WriteBatch::Change>> changes;
  changes.reserve(batch.size());
  for (size_t index = 0; index < batch.size(); ++index)
    changes.emplace_back(table_.place_of(batch[index].key), batch[index]);
  std::stable_sort(changes.begin(), changes.end(),
                   [](const auto& left, const auto& right) { return left.first.row < right.first.row; });

  std::vector<RowName> rows;
  for (const auto& [place, change] : changes) {
    if (rows.empty() || rows.back() != place.row) rows.push_back(place.row);
  }
  fetch(rows, [](size_t /*index*/, std::string_view /*values*/) {});

  Plan plan;
  for (Changes rest = changes; !rest.empty();) {
    size_t count = 1;
    while (count < rest.size() && rest[count].first.row == rest.front().first.row) ++count;
    plan_row(rest.first(count), plan);
    rest = rest.subspan(count);
  }
  send(plan);
}

void RowTransaction::plan_row(Changes changes, Plan& plan) const {
  const Table::Place& place = changes.front().first;
  const std::string& before = rows_.at(place.row.id);
  std::array<std::optional<Entry>, tuning::keys_per_row> entries;
  for (const Entry& entry : Entry::all_in(before)) entries.at(entry.slot) = entry;
  std::array<const WriteBatch::Change*, tuning::keys_per_row> latest{};
  for (const auto& [at, change] : changes) latest.at(at.slot) = &change;

  std::string& after = plan.values.emplace_back();
  bool has_new_pieces = false;
  for (uint8_t slot = 0; slot < tuning::keys_per_row; ++slot) {
    std::optional<Entry>& entry = entries.at(slot);
    if (const WriteBatch::Change* const change = latest.at(slot)) {
      for (uint64_t index = 0; entry && index < entry->piece_count(); ++index)
        plan.erased.push_back(table_.piece_of(change->key, index));
      entry.reset();
      if (const auto& value = change->value)
        entry = {slot, value->size(), value->size() <= place.max_bytes ? value : std::nullopt};
      for (uint64_t index = 0; entry && index < entry->piece_count(); ++index) {
        plan.inserted.emplace_back(table_.piece_of(change->key, index),
                                   change->value->substr(index * tuning::piece_bytes, tuning::piece_bytes));
        has_new_pieces = true;
      }
    }
    if (entry) entry->append_to(after);
  }

  if (after == before && !has_new_pieces) return;
  if (after.empty()) return plan.erased.push_back(place.row);
  (before.empty() ? plan.inserted : plan.replaced).emplace_back(place.row, after);
}

// Erasures go first, since new pieces take the ids of the old.
void RowTransaction::send(const Plan& plan) const {
  Statements deletes(session_, "delete", table_.collection(), "deletes");
  for (std::span<const RowName> rest = plan.erased; !rest.empty();)
    deletes.add(Bson("q", table_.take_filter(rest)).add("limit", 0).add("hint", "_id_"));
  deletes.send();

  Statements updates(session_, "update", table_.collection(), "updates");
  const auto replacement = [&](const Plan::Row& row) {
    return Bson("q", table_.filter(row.first)).add("u", Table::row(row.first, row.second));
  };
  for (const Plan::Row& row : plan.replaced) updates.add(replacement(row));
  Statements inserts(session_, "insert", table_.collection(), "documents");
  for (const Plan::Row& row : plan.inserted) {
    if (plan.inserted.size() <= tuning::max_upserts) {
      updates.add(replacement(row).add("upsert", true));
    } else {
      inserts.add(Table::row(row.first, row.second));
    }
  }
  updates.send();
  inserts.send();
}

}  // namespace coppice::mongodb
