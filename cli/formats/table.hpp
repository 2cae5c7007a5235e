#pragma once

#include <unordered_map>
#include <vector>

#include "cli/formats/csv_cells.hpp"
#include "support/file.hpp"
#include "support/function_ref.hpp"

namespace coppice::cli {

/// Objects as rows, with a column for each field that any has. Nothing can be written until the last is
/// known, so they wait in a temporary file once there are many.
class Table {
 public:
  using Output = FunctionRef<void(std::string_view)>;

  /// Throws Error "too_large" past max_columns.
  void add(JsonView object);
  uint64_t size() const { return size_; }

  /// Columns whose type a reader would not guess have it in their heading, so every value reads back the
  /// same.
  void write_csv(char separator, Output output) const;
  /// Aligned and printable. On a terminal, long values are cut.
  void print() const;

 private:
  struct Column {
    std::string name;
    /// The narrowest that holds every value so far.
    std::optional<ColumnType> type;
    TypeGuess guess;
  };
  using Row = std::vector<JsonView>;

  Column& column_for(JsonView key, size_t likely_place);
  size_t place_of(JsonView key, size_t likely_place) const;
  void for_each_row(FunctionRef<void(const Row&)> visit) const;

  std::vector<Column> columns_;
  /// The columns' names as JSON.
  std::vector<std::string> keys_;
  std::unordered_map<std::string, size_t> places_;
  uint64_t size_ = 0;
  /// JSON Lines: first those in the file, then the rest.
  std::optional<File> spilled_;
  std::string held_;
};

}  // namespace coppice::cli
