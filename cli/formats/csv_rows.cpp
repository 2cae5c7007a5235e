#include "cli/formats/csv_rows.hpp"

#include <csv.h>

#include <algorithm>
#include <utility>

#include "cli/formats/json_splitter.hpp"
#include "support/byte_scan.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

/// Otherwise a stray quote would silently join the rows up to the next one.
constexpr unsigned char strict = CSV_STRICT | CSV_STRICT_FINI;
/// libcsv's buffer grows by this much at a time.
constexpr size_t buffer_step_bytes = size_t{1} << 20;

}  // namespace

CsvRows::CsvRows(char separator, uint64_t first_line, Visitor visit)
    : first_line_(first_line), visit_(std::move(visit)), parser_(std::make_unique<csv_parser>()) {
  csv_init(parser_.get(), strict);
  csv_set_delim(parser_.get(), static_cast<unsigned char>(separator));
  csv_set_space_func(parser_.get(), [](unsigned char /*character*/) { return 0; });
  csv_set_blk_size(parser_.get(), buffer_step_bytes);
}

CsvRows::~CsvRows() { csv_free(parser_.get()); }

// A line at a time, since libcsv does not count them, and no exception of a visitor's may pass through it.
void CsvRows::feed(std::string_view text) {
  while (!text.empty()) {
    const size_t end = find_marked_byte(
        text, 0, [](uint64_t word) { return bytes_equal(word, '\n') | bytes_equal(word, '\r'); });
    const std::string_view part = text.substr(0, end + 1);
    if (line_ >= first_line_ && !skips_line_) parse(part);
    if (end < text.size()) {
      if (!after_return_ || part != "\n") ++line_;
      skips_line_ = false;
    }
    after_return_ = part.ends_with('\r');
    text.remove_prefix(part.size());
  }
}

void CsvRows::finish() {
  if (csv_fini(parser_.get(), on_cell, on_row_end, this) != 0)
    return abandon_row("A quote is never closed, so nothing after it was read.");
  if (row_has_ended_) end_row();
}

void CsvRows::parse(std::string_view part) {
  if (row_bytes_ == 0 && (part == "\n" || part == "\r")) return;
  if (row_bytes_ == 0) row_line_ = line_;
  row_bytes_ += part.size();
  if (row_bytes_ > max_record_bytes) return abandon_row("The row is too long. Is a quote not closed?");
  for (;;) {
    part.remove_prefix(csv_parse(parser_.get(), part.data(), part.size(), on_cell, on_row_end, this));
    if (part.empty()) break;
    if (csv_error(parser_.get()) != CSV_EPARSE) throw std::bad_alloc();
    if (parser_->quoted != 0) {
      return abandon_row(concat("Text follows the closing quote of a cell",
                                line_ == row_line_ ? "" : concat(" that runs on to line ", line_),
                                ". Inside quotes, write a quote twice."));
    }
    // In a cell that did not start with one, a quote is only text, as in 5" disk.
    csv_set_opts(parser_.get(), 0);
    part.remove_prefix(csv_parse(parser_.get(), part.data(), 1, on_cell, on_row_end, this));
    csv_set_opts(parser_.get(), strict);
  }
  if (row_has_ended_) end_row();
}

void CsvRows::end_row() {
  if (cell_count_ > max_columns) return abandon_row(concat("The row has more than ", max_columns, " cells."));
  const auto cells = std::span(cells_).first(std::exchange(cell_count_, 0));
  row_bytes_ = 0;
  row_has_ended_ = false;
  const auto is_blank = [](const std::string& cell) { return trim(cell).empty(); };
  if (!std::all_of(cells.begin(), cells.end(), is_blank)) visit_({.line = row_line_, .cells = cells});
}

void CsvRows::abandon_row(std::string problem) {
  csv_set_opts(parser_.get(), 0);
  csv_fini(parser_.get(), nullptr, nullptr, nullptr);
  csv_set_opts(parser_.get(), strict);
  cell_count_ = row_bytes_ = 0;
  row_has_ended_ = false;
  skips_line_ = true;
  visit_({.line = row_line_, .problem = std::move(problem)});
}

void CsvRows::on_cell(void* text, size_t size, void* self) {
  CsvRows& rows = *static_cast<CsvRows*>(self);
  if (++rows.cell_count_ > max_columns) return;
  if (rows.cells_.size() < rows.cell_count_) rows.cells_.emplace_back();
  rows.cells_[rows.cell_count_ - 1].assign(static_cast<const char*>(text), size);
}

void CsvRows::on_row_end(int /*terminator*/, void* self) {
  static_cast<CsvRows*>(self)->row_has_ended_ = true;
}

}  // namespace coppice::cli
