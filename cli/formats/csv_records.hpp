#pragma once

#include <map>

#include "cli/formats/csv_cells.hpp"
#include "cli/formats/csv_rows.hpp"
#include "cli/formats/input.hpp"
#include "cli/formats/record.hpp"
#include "support/error.hpp"

namespace coppice::cli {

struct CsvOptions {
  /// By default, the one that a first line `sep=;` names, or that gives the first rows the same length.
  std::optional<char> separator;
  /// Lines before the header.
  uint64_t skipped_lines = 0;
  /// By column. They override the header's.
  std::map<std::string, ColumnType> types;
  /// Columns of no stated type are text, with no guess.
  bool plain_text = false;
};

/// The rows of a CSV file as objects, under the names in its header.
class CsvRecords {
 public:
  struct Column {
    std::string name;
    ColumnType type = ColumnType::text;
    bool is_guessed = false;
    /// For a column that is guessed to be text though most of it resembles numbers: why, and what to do.
    std::string doubt;
  };

  /// Reads the input once, to learn the columns' types. Throws Error "bad_request" for a header that cannot
  /// be used.
  CsvRecords(Input& input, const CsvOptions& options);

  const std::vector<Column>& columns() const { return columns_; }
  /// Throws Error "bad_request" if there is none of that name.
  void require_column(const std::string& name) const;
  void read(RecordVisitor visit);

 private:
  void read_rows(const CsvRows::Visitor& visit);
  void take_header(const CsvRow& row, const CsvOptions& options);
  void check_names(const CsvOptions& options) const;
  /// Empty if the row has a cell for each column.
  std::string misfit(const CsvRow& row) const;
  Record record_of(const CsvRow& row) const;
  Error header_error(std::string_view problem) const;

  Input& input_;
  char separator_ = ',';
  uint64_t first_line_ = 1;
  uint64_t header_line_ = 0;
  std::vector<Column> columns_;
  /// Columns up to the last that has a heading.
  size_t headed_count_ = 0;
  /// Whether `export` wrote the file, and so guarded it against formulas.
  bool is_guarded_ = false;
};

}  // namespace coppice::cli
