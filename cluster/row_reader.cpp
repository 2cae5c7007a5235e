#include "cluster/row_reader.hpp"

#include <algorithm>

#include "cluster/tuning.hpp"
#include "support/error.hpp"

namespace coppice::mongodb {

bool RowReader::get(std::string_view key, std::string& value) const {
  const std::string wanted(key);
  bool exists = false;
  get_many({&wanted, 1}, [&](size_t /*index*/, std::string_view found) {
    value = found;
    exists = true;
  });
  return exists;
}

void RowReader::get_many(std::span<const std::string> keys,
                         FunctionRef<void(size_t, std::string_view)> visit) const {
  std::vector<Found> large;
  std::vector<size_t> positions;
  get_entries(keys, [&](size_t index, const Entry& entry) {
    if (entry.bytes) return visit(index, *entry.bytes);
    large.push_back({keys[index], entry});
    positions.push_back(index);
  });
  visit_values(large, [&](size_t index, std::string_view value) {
    visit(positions[index], value);
    return true;
  });
}

void RowReader::get_entries(std::span<const std::string> keys,
                            FunctionRef<void(size_t, const Entry&)> visit) const {
  std::vector<std::pair<Table::Place, size_t>> wanted;
  wanted.reserve(keys.size());
  for (size_t index = 0; index < keys.size(); ++index)
    wanted.emplace_back(table_.place_of(keys[index]), index);
  std::sort(wanted.begin(), wanted.end(),
            [](const auto& left, const auto& right) { return left.first.row < right.first.row; });

  std::vector<RowName> rows;
  // Where each row's keys begin among `wanted`.
  std::vector<size_t> starts;
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (!rows.empty() && rows.back() == wanted[index].first.row) continue;
    rows.push_back(std::move(wanted[index].first.row));
    starts.push_back(index);
  }
  starts.push_back(wanted.size());

  fetch(rows, [&](size_t row, std::string_view values) {
    for (const Entry& entry : Entry::all_in(values)) {
      for (size_t index = starts[row]; index < starts[row + 1]; ++index) {
        if (wanted[index].first.slot == entry.slot) visit(wanted[index].second, entry);
      }
    }
  });
}

void RowReader::scan(const KeyRange& range, Direction direction,
                     FunctionRef<bool(std::string_view, std::string_view)> visit) const {
  if (range.begin >= range.end) return;
  const auto visit_rows = [&](const BsonView& rows) {
    std::vector<Found> found;
    rows.for_each([&](const BsonView& row) {
      std::vector<Entry> entries = Entry::all_in(row["v"].bytes());
      if (direction == Direction::descending) std::reverse(entries.begin(), entries.end());
      const std::string_view id = row["_id"].text();
      for (const Entry& entry : entries) {
        std::string key = Table::key_at(id, entry.slot);
        if (key >= range.begin && key < range.end) found.push_back({std::move(key), entry});
      }
    });
    return visit_values(found,
                        [&](size_t index, std::string_view value) { return visit(found[index].key, value); });
  };
  find_in_order(
      table_.collection(), table_.span_of(range), direction,
      [this](Bson command) { return run(std::move(command)); }, visit_rows);
}

void RowReader::fetch(std::span<const RowName> rows, RowVisitor visit) const {
  table_.fetch(rows, [this](Bson command) { return run(std::move(command)); }, visit);
}

bool RowReader::visit_values(std::span<const Found> found,
                             FunctionRef<bool(size_t, std::string_view)> visit) const {
  for (size_t next = 0; next < found.size();) {
    if (const auto& bytes = found[next].entry.bytes) {
      if (!visit(next++, *bytes)) return false;
      continue;
    }
    size_t end = next;
    for (uint64_t bytes = 0; end < found.size() && bytes < tuning::large_values_bytes; ++end)
      bytes += found[end].entry.size;
    for (const std::string& joined : read_pieces(found.subspan(next, end - next))) {
      if (!visit(next, found[next].entry.bytes.value_or(joined))) return false;
      ++next;
    }
  }
  return true;
}

std::vector<std::string> RowReader::read_pieces(std::span<const Found> found) const {
  struct Piece {
    RowName row;
    size_t value;
    uint64_t offset;
  };
  std::vector<std::string> values(found.size());
  std::vector<Piece> pieces;
  uint64_t missing_bytes = 0;
  for (size_t value = 0; value < found.size(); ++value) {
    const Entry& entry = found[value].entry;
    if (!entry.bytes) values[value].resize(entry.size);
    missing_bytes += values[value].size();
    for (uint64_t index = 0; index < entry.piece_count(); ++index)
      pieces.push_back({table_.piece_of(found[value].key, index), value, index * tuning::piece_bytes});
  }
  std::sort(pieces.begin(), pieces.end(),
            [](const Piece& left, const Piece& right) { return left.row < right.row; });

  // A key may have been asked for twice.
  std::vector<RowName> rows;
  for (const Piece& piece : pieces) {
    if (rows.empty() || rows.back() != piece.row) rows.push_back(piece.row);
  }
  auto piece = pieces.begin();
  RowReader::fetch(rows, [&](size_t row, std::string_view bytes) {
    for (; piece != pieces.end() && piece->row == rows[row]; ++piece) {
      values[piece->value].replace(piece->offset, bytes.size(), bytes);
      missing_bytes -= bytes.size();
    }
  });
  if (missing_bytes != 0) throw corruption("A piece of a large value is missing from the store.");
  return values;
}

}  // namespace coppice::mongodb
