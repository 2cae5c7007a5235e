#include "cluster/table.hpp"

#include <algorithm>
#include <set>

#include "cluster/tuning.hpp"
#include "engine/keys.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice::mongodb {
namespace {

/// The store of indexes lists those that are discarded under this, and reads the list whole.
constexpr char discarded_tag = 'd';

/// Where the ordered number that starts at `start` ends, or 0 if the key ends first.
size_t end_of_number(std::string_view key, size_t start) {
  if (start >= key.size()) return 0;
  const size_t end = start + 1 + static_cast<uint8_t>(key[start]);
  return end <= key.size() ? end : 0;
}

uint8_t slot_of(std::string_view packed_key) {
  return static_cast<uint8_t>(packed_key.back()) % tuning::keys_per_row;
}

std::string row_id_of(std::string_view packed_key) {
  std::string first(packed_key);
  first.back() = static_cast<char>(first.back() - slot_of(packed_key));
  return to_hex(first);
}

Bson find(const char* collection, const Bson& filter, Direction direction, int64_t limit) {
  return Bson("find", collection)
      .add("filter", filter)
      .add("sort", Bson("_id", direction == Direction::ascending ? 1 : -1))
      .add("hint", "_id_")
      .add("limit", limit)
      .add("batchSize", limit)
      .add("singleBatch", true);
}

bool may_be_cut_short(const Bson& reply) { return reply.byte_size() > tuning::max_message_bytes; }

}  // namespace

void find_in_order(const char* collection, IdSpan ids, Direction direction, RunCommand run,
                   FunctionRef<bool(const BsonView&)> visit) {
  for (size_t step = 0;; step = std::min(step + 1, tuning::scan_steps.size() - 1)) {
    Bson filter("_id", Bson("$gte", ids.begin).add("$lt", ids.end));
    if (!ids.partition.empty()) filter.add("s", ids.partition);
    const Bson reply = run(find(collection, filter, direction, tuning::scan_steps[step]));
    const BsonView rows = reply["cursor"]["firstBatch"];
    int64_t count = 0;
    BsonView last;
    rows.for_each([&](const BsonView& row) {
      ++count;
      last = row;
    });
    if (!visit(rows) || (count < tuning::scan_steps[step] && !may_be_cut_short(reply))) return;
    if (direction == Direction::ascending) {
      ids.begin = concat(last["_id"].text(), '\x01');
    } else {
      ids.end = last["_id"].text();
    }
  }
}

void Entry::append_to(std::string& row) const {
  row += static_cast<char>(slot);
  put_varint(row, size * 2 + (bytes ? 0 : 1));
  if (bytes) row += *bytes;
}

std::vector<Entry> Entry::all_in(std::string_view row) {
  std::vector<Entry> entries;
  for (ByteReader reader(row); !reader.empty();) {
    Entry& entry = entries.emplace_back(Entry{.slot = reader.byte()});
    if (entry.slot >= tuning::keys_per_row) throw corruption("A row of the store is malformed.");
    const uint64_t form = reader.varint();
    entry.size = form / 2;
    if (form % 2 == 0) entry.bytes = reader.bytes(entry.size);
  }
  return entries;
}

uint64_t Entry::piece_count() const {
  return bytes ? 0 : (size + tuning::piece_bytes - 1) / tuning::piece_bytes;
}

size_t Table::partition_size(std::string_view key) const {
  if (kind_ == Kind::documents) return end_of_number(key, 0);
  return key.starts_with(discarded_tag) ? 1 : end_of_number(key, 1);
}

size_t Table::packed_size(std::string_view key) const {
  const size_t kind_at = kind_ == Kind::documents ? end_of_number(key, 0) : 0;
  if (kind_at == 0 || kind_at + 1 >= key.size() || key[kind_at + 1] == 0) return 0;
  const auto kind = static_cast<KeyKind>(key[kind_at]);
  return kind == KeyKind::change || kind == KeyKind::body ? end_of_number(key, kind_at + 1) : 0;
}

Table::Place Table::place_of(std::string_view key) const {
  std::string partition = to_hex(key.substr(0, partition_size(key)));
  if (key.empty() || packed_size(key) != key.size())
    return {{to_hex(key), std::move(partition)}, 0, tuning::max_lone_value_bytes};
  return {{row_id_of(key), std::move(partition)}, slot_of(key), tuning::max_packed_value_bytes};
}

// They sort after every key, so that no scan meets them.
RowName Table::piece_of(std::string_view key, uint64_t index) const {
  return {concat('p', to_hex(key), '-', index), to_hex(key.substr(0, partition_size(key)))};
}

IdSpan Table::span_of(const KeyRange& range) const {
  const std::string_view begin = range.begin;
  const size_t packed = packed_size(begin);
  IdSpan ids{packed == 0 ? to_hex(begin) : row_id_of(begin.substr(0, packed)), to_hex(range.end)};
  const std::string_view partition = begin.substr(0, partition_size(begin));
  if (is_sharded_ && !partition.empty() && range.end <= KeyRange::with_prefix(partition).end)
    ids.partition = to_hex(partition);
  return ids;
}

std::string Table::key_at(std::string_view row_id, uint8_t slot) {
  std::optional<std::string> key = from_hex(row_id);
  if (!key || key->empty()) throw corruption("A row of the store has a malformed id.");
  key->back() = static_cast<char>(key->back() + slot);
  return std::move(*key);
}

Bson Table::filter(const RowName& row) const {
  Bson filter("_id", row.id);
  if (is_sharded_) filter.add("s", row.partition);
  return filter;
}

Bson Table::take_filter(std::span<const RowName>& rows) const {
  BsonArray ids;
  std::set<std::string_view> partitions;
  for (; !rows.empty() && ids.size() < tuning::max_ids_per_command &&
         ids.elements().byte_size() < tuning::max_id_bytes_per_command;
       rows = rows.subspan(1)) {
    ids.push(rows.front().id);
    if (is_sharded_) partitions.insert(rows.front().partition);
  }
  Bson filter("_id", Bson("$in", ids));
  BsonArray names;
  for (const std::string_view partition : partitions) names.push(partition);
  if (is_sharded_) filter.add("s", Bson("$in", names));
  return filter;
}

Bson Table::row(const RowName& name, std::string_view values) {
  return Bson("_id", name.id).add("s", name.partition).add("v", Bytes{values});
}

void Table::fetch(std::span<const RowName> rows, RunCommand run,
                  FunctionRef<void(size_t, std::string_view)> visit) const {
  if (rows.size() == 1) {
    const Bson reply =
        run(Bson("find", collection()).add("filter", filter(rows.front())).add("singleBatch", true));
    return reply["cursor"]["firstBatch"].for_each([&](const BsonView& row) { visit(0, row["v"].bytes()); });
  }
  for (size_t next = 0; next < rows.size();) {
    std::span<const RowName> rest = rows.subspan(next);
    const Bson reply =
        run(find(collection(), take_filter(rest), Direction::ascending, tuning::max_ids_per_command));
    reply["cursor"]["firstBatch"].for_each([&](const BsonView& row) {
      const std::string_view id = row["_id"].text();
      while (next < rows.size() && rows[next].id != id) ++next;
      if (next == rows.size())
        throw corruption("The store's rows are out of order. Its collections must have no collation.");
      visit(next++, row["v"].bytes());
    });
    if (!may_be_cut_short(reply)) next = rows.size() - rest.size();
  }
}

}  // namespace coppice::mongodb
