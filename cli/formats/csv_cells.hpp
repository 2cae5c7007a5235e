#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/json.hpp"

// How values are written in CSV's cells, and read back. An empty cell is a field that is absent.
namespace coppice::cli {

enum class ColumnType {
  text,
  number,
  boolean,
  /// A cell is JSON if it can be, and otherwise text.
  json,
};

std::string_view type_name(ColumnType type);
std::optional<ColumnType> type_named(std::string_view name);

/// A column's heading: "amount", or "amount:number".
struct Heading {
  static Heading parse(std::string_view cell);

  std::string name;
  std::optional<ColumnType> type;
};

/// The type of a column that does not state one. It is text unless every cell is true or false, or every
/// cell is a number that JavaScript would write back the same: so not 00501, 1.10, +1, 1e5 or 16 digits.
class TypeGuess {
 public:
  void add(std::string_view cell);
  ColumnType type() const;
  /// Whether there are cells, and one is no plain number.
  bool rules_out_number() const { return !all_numbers_; }

 private:
  bool has_cells_ = false;
  bool all_numbers_ = true;
  bool all_booleans_ = true;
};

/// Whether it is one of JSON's numbers.
bool is_number(std::string_view cell);
/// Whether a person might take it for a number, as 00501, 1.50, 12,5, 1E+5 and €1 200.
bool resembles_number(std::string_view cell);

/// Appends the value of a cell that is not empty. False if it is not of that type.
bool append_cell_value(std::string& out, std::string_view cell, ColumnType type);
/// The reverse. Only `json` takes values of every kind.
std::string cell_text(JsonView value, ColumnType type);

/// Puts an apostrophe before text that a spreadsheet would run as a formula, and before text that looks as if
/// it had been given one, so that `unguarded` always undoes it.
std::string guarded(std::string cell);
std::string_view unguarded(std::string_view cell);

/// One character, or "tab". Throws a usage_error.
char parse_separator(std::string_view text);

}  // namespace coppice::cli
