#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

struct csv_parser;  // NOLINT(readability-identifier-naming): libcsv's name.

namespace coppice::cli {

/// What spreadsheets hold. It also bounds the memory of a row, and of a table's heading.
inline constexpr size_t max_columns = 16'384;

struct CsvRow {
  /// Where it starts.
  uint64_t line = 0;
  /// Exactly as they were written, less their quotes.
  std::span<const std::string> cells;
  /// Why it could not be read, or empty.
  std::string problem;
};

/// Finds the rows in CSV that arrives in pieces. Rows with nothing in them are passed over.
class CsvRows {
 public:
  using Visitor = std::function<void(const CsvRow&)>;

  /// The lines before `first_line` are not read.
  CsvRows(char separator, uint64_t first_line, Visitor visit);
  ~CsvRows();

  void feed(std::string_view text);
  void finish();

 private:
  void parse(std::string_view part);
  void end_row();
  void abandon_row(std::string problem);
  static void on_cell(void* text, size_t size, void* self);
  static void on_row_end(int terminator, void* self);

  const uint64_t first_line_;
  const Visitor visit_;
  std::unique_ptr<csv_parser> parser_;

  uint64_t line_ = 1;
  bool after_return_ = false;
  bool skips_line_ = false;

  uint64_t row_line_ = 0;
  size_t row_bytes_ = 0;
  bool row_has_ended_ = false;
  /// The first `cell_count_` are this row's. The rest keep their memory for the next.
  std::vector<std::string> cells_;
  size_t cell_count_ = 0;
};

}  // namespace coppice::cli
