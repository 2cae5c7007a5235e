#include "cli/formats/table.hpp"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>

#include "cli/formats/csv_rows.hpp"
#include "cli/formats/input.hpp"
#include "cli/interruption.hpp"
#include "cli/terminal.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

constexpr size_t chunk_bytes = size_t{1} << 20;
/// Wider values are cut on a terminal, and elsewhere push the rest of their row aside.
constexpr size_t widest_column = 48;

ColumnType type_of(JsonView value) {
  if (value.is_string()) return value.text().size() > 2 ? ColumnType::text : ColumnType::json;
  return value.is_number() ? ColumnType::number : value.is_boolean() ? ColumnType::boolean : ColumnType::json;
}

void append_csv_cell(std::string& out, const std::string& cell, char separator) {
  // A spreadsheet in another locale splits on another separator, and what follows that could be a formula.
  const auto needs_quotes = [&](char c) {
    return c == separator || c == ',' || c == ';' || c == '\t' || c == '|' || c == '"' || c == '\n' ||
           c == '\r';
  };
  if (std::none_of(cell.begin(), cell.end(), needs_quotes)) {
    out += cell;
  } else {
    out += '"';
    for (const char character : cell) out.append(character == '"' ? 2 : 1, character);
    out += '"';
  }
  out += separator;
}

/// The start of printable text that fits `limit` places of a terminal, and how many it takes.
std::pair<std::string_view, size_t> fitted(std::string_view text, size_t limit) {
  size_t width = 0;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    UChar32 point = 0;
    U8_NEXT_UNSAFE(text.data(), at, point);
    size_t places = 1;
    if (point >= 0x80) {
      const int kind = u_getIntPropertyValue(point, UCHAR_EAST_ASIAN_WIDTH);
      const bool takes_none = (U_GET_GC_MASK(point) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) != 0;
      places = takes_none ? 0 : kind == U_EA_WIDE || kind == U_EA_FULLWIDTH ? 2 : 1;
    }
    if (width + places > limit) return {text.substr(0, start), width};
    width += places;
  }
  return {text, width};
}

std::string shown_text(JsonView value) { return printable(cell_text(value, ColumnType::text)); }

enum class Aligned { left, right };

void append_aligned(std::string& out, std::string text, size_t column_width, Aligned side) {
  auto [start, width] = fitted(text, column_width);
  if (start.size() < text.size() && output_is_terminal()) {
    std::tie(start, width) = fitted(text, column_width - 1);
    text = concat(start, "…");
    ++width;
  }
  const std::string padding(column_width - width, ' ');
  out += side == Aligned::left ? concat(text, padding, "  ") : concat(padding, text, "  ");
}

void end_aligned_line(std::string& out) {
  out.resize(out.find_last_not_of(' ') + 1);
  out += '\n';
}

}  // namespace

void Table::add(JsonView object) {
  size_t place = 0;
  std::string scratch;
  for (const JsonMember& member : object.members()) {
    Column& column = column_for(member.key, place);
    place = static_cast<size_t>(&column - columns_.data()) + 1;
    const ColumnType type = type_of(member.value);
    column.type = column.type.value_or(type) == type ? type : ColumnType::json;
    if (column.type != ColumnType::json)
      column.guess.add(type == ColumnType::text ? member.value.string(scratch) : member.value.text());
  }
  ++size_;
  held_.append(object.text()).append(1, '\n');
  if (held_.size() < chunk_bytes) return;
  if (!spilled_) spilled_ = temporary_file();
  spilled_->append(held_);
  held_.clear();
}

void Table::write_csv(char separator, Output output) const {
  if (columns_.empty()) return;
  std::string text;
  for (const Column& column : columns_) {
    // A spreadsheet turns `true` into TRUE, which would not be guessed.
    const bool is_evident = column.type != ColumnType::boolean && column.type == column.guess.type() &&
                            !column.name.empty() && Heading::parse(column.name).name == column.name;
    const bool is_plain = is_evident || column.name == "_id" || column.name == "_rev";
    append_csv_cell(text, guarded(is_plain ? column.name : concat(column.name, ':', type_name(*column.type))),
                    separator);
  }
  text.back() = '\n';
  for_each_row([&](const Row& row) {
    for (size_t place = 0; place < row.size(); ++place)
      append_csv_cell(text, guarded(cell_text(row[place], *columns_[place].type)), separator);
    text.back() = '\n';
    if (text.size() >= chunk_bytes) output(std::exchange(text, {}));
  });
  output(text);
}

void Table::print() const {
  if (columns_.empty()) return;
  std::vector<size_t> widths;
  for (const Column& column : columns_)
    widths.push_back(fitted(printable(column.name), widest_column).second);
  for_each_row([&](const Row& row) {
    for (size_t place = 0; place < row.size(); ++place) {
      if (widths[place] < widest_column)
        widths[place] = std::max(widths[place], fitted(shown_text(row[place]), widest_column).second);
    }
  });

  std::string text;
  const auto append = [&](size_t place, std::string cell) {
    const bool is_numeric = columns_[place].type == ColumnType::number;
    append_aligned(text, std::move(cell), widths[place], is_numeric ? Aligned::right : Aligned::left);
  };
  for (size_t place = 0; place < columns_.size(); ++place) append(place, printable(columns_[place].name));
  end_aligned_line(text);
  for_each_row([&](const Row& row) {
    for (size_t place = 0; place < row.size(); ++place) append(place, shown_text(row[place]));
    end_aligned_line(text);
    if (text.size() >= chunk_bytes) cli::print(std::exchange(text, {}));
  });
  cli::print(text);
}

Table::Column& Table::column_for(JsonView key, size_t likely_place) {
  const size_t place = place_of(key, likely_place);
  if (place < columns_.size()) return columns_[place];
  if (place == max_columns)
    throw Error("too_large",
                concat("There are more than ", max_columns, " fields. Choose some with --fields."));
  places_.emplace(keys_.emplace_back(key.text()), place);
  return columns_.emplace_back(Column{.name = key.string()});
}

size_t Table::place_of(JsonView key, size_t likely_place) const {
  if (likely_place < keys_.size() && keys_[likely_place] == key.text()) return likely_place;
  const auto found = places_.find(std::string(key.text()));
  return found == places_.end() ? columns_.size() : found->second;
}

void Table::for_each_row(FunctionRef<void(const Row&)> visit) const {
  Row row;
  // Returns how many bytes the whole lines took.
  const auto visit_lines = [&](std::string_view lines) {
    throw_if_interrupted();
    size_t start = 0;
    for (size_t end = 0; (end = lines.find('\n', start)) != std::string_view::npos; start = end + 1) {
      row.assign(columns_.size(), JsonView());
      size_t place = 0;
      for (const JsonMember& member : JsonView::trusted(lines.substr(start, end - start)).members()) {
        place = place_of(member.key, place);
        row[place++] = member.value;
      }
      visit(row);
    }
    return start;
  };
  std::string lines;
  for (uint64_t offset = 0; spilled_ && spilled_->read_some(offset, chunk_bytes, lines) > 0;
       offset += chunk_bytes)
    lines.erase(0, visit_lines(lines));
  visit_lines(held_);
}

}  // namespace coppice::cli
