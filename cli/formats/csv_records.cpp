#include "cli/formats/csv_records.hpp"

#include <algorithm>
#include <set>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

/// Enough rows to tell the separator by.
constexpr size_t sample_bytes = size_t{64} << 10;
constexpr size_t longest_cell_shown = 60;

/// How many of the first rows have as many cells as the header, and how many that is.
std::pair<size_t, size_t> evenness(std::string_view head, char separator, uint64_t first_line) {
  size_t width = 0;
  size_t even_rows = 0;
  CsvRows rows(separator, first_line, [&](const CsvRow& row) {
    if (width == 0) width = std::max<size_t>(row.cells.size(), 1);
    if (width > 1 && row.cells.size() == width) ++even_rows;
  });
  rows.feed(head.substr(0, sample_bytes));
  rows.finish();
  return {even_rows, width};
}

char likeliest_separator(std::string_view head, uint64_t first_line) {
  constexpr std::string_view candidates = ",;\t|";
  return *std::max_element(candidates.begin(), candidates.end(), [&](char one, char other) {
    return evenness(head, one, first_line) < evenness(head, other, first_line);
  });
}

/// Excel's way to name it.
std::optional<char> declared_separator(std::string_view head) {
  const std::string_view line = head.substr(0, head.find_first_of("\r\n"));
  return line.size() == 5 && line.starts_with("sep=") ? std::optional(line.back()) : std::nullopt;
}

/// What the first reading learns of a column.
class ColumnSurvey {
 public:
  void add(const std::string& cell, uint64_t line) {
    if (cell.empty()) return;
    balance_ += resembles_number(cell) ? 1 : -1;
    guess_.add(cell);
    if (has_foreign_cell_ || !guess_.rules_out_number()) return;
    has_foreign_cell_ = !is_number(trim(cell));
    if (has_foreign_cell_ || deciding_cell_.empty())
      deciding_cell_ = concat("line ", line, " has `", cell.substr(0, longest_cell_shown), '`');
  }

  void conclude(CsvRecords::Column& column) const {
    column.type = guess_.type();
    if (balance_ <= 0 || deciding_cell_.empty()) return;
    column.doubt = concat(
        "The column `", column.name, "` is text, since ", deciding_cell_, ". If it is meant for numbers, ",
        has_foreign_cell_ ? "write them like -1234.5, and " : "", "give --types ", column.name, ":number.");
  }

 private:
  TypeGuess guess_;
  /// The cells that resemble numbers, less the others.
  int64_t balance_ = 0;
  std::string deciding_cell_;
  /// Whether some cell would be refused even if the column were said to hold numbers.
  bool has_foreign_cell_ = false;
};

bool is_empty(const std::string& cell) { return cell.empty(); }

}  // namespace

CsvRecords::CsvRecords(Input& input, const CsvOptions& options) : input_(input) {
  const std::optional<char> declared = declared_separator(input.head());
  first_line_ =
      1 + std::max<uint64_t>(std::min<uint64_t>(options.skipped_lines, UINT32_MAX), declared ? 1 : 0);
  separator_ = options.separator.value_or(declared.value_or(likeliest_separator(input.head(), first_line_)));
  input.make_repeatable();

  std::vector<ColumnSurvey> surveys;
  uint64_t narrow_rows = 0;
  uint64_t wide_rows = 0;
  read_rows([&](const CsvRow& row) {
    if (header_line_ == 0) {
      take_header(row, options);
      return surveys.resize(columns_.size());
    }
    const auto beyond = row.cells.subspan(std::min(row.cells.size(), headed_count_));
    ++(std::all_of(beyond.begin(), beyond.end(), is_empty) ? narrow_rows : wide_rows);
    if (!misfit(row).empty()) return;
    for (size_t index = 0; index < std::min(surveys.size(), row.cells.size()); ++index) {
      if (columns_[index].is_guessed) surveys[index].add(row.cells[index], row.line);
    }
  });
  if (wide_rows > narrow_rows && wide_rows > 1) {
    throw header_error(concat("names ", counted(headed_count_, "column"),
                              ", but most rows have more. If it is a title, pass over it with --skip ",
                              header_line_, ". If the separator is wrong, give --separator."));
  }
  for (size_t index = 0; index < columns_.size(); ++index) {
    if (columns_[index].is_guessed) surveys[index].conclude(columns_[index]);
  }
}

void CsvRecords::read(RecordVisitor visit) {
  read_rows([&](const CsvRow& row) {
    if (row.line != header_line_) visit(record_of(row));
  });
}

void CsvRecords::read_rows(const CsvRows::Visitor& visit) {
  CsvRows rows(separator_, first_line_, visit);
  input_.read([&](std::string_view chunk) { rows.feed(chunk); });
  rows.finish();
}

void CsvRecords::take_header(const CsvRow& row, const CsvOptions& options) {
  header_line_ = row.line;
  if (!row.problem.empty()) throw header_error("cannot be read. " + row.problem);
  const auto has = [&](std::string_view name) {
    return std::find(row.cells.begin(), row.cells.end(), name) != row.cells.end();
  };
  is_guarded_ = has("_id") && has("_rev");
  for (const std::string& cell : row.cells) {
    if (!is_utf8(cell)) throw header_error(concat("cannot be read. ", not_utf8_problem));
    Heading heading = Heading::parse(is_guarded_ ? unguarded(cell) : cell);
    if (trim(cell).empty()) {
      heading.name = concat("column ", columns_.size() + 1);
    } else {
      headed_count_ = columns_.size() + 1;
    }
    if (const auto chosen = options.types.find(heading.name); chosen != options.types.end())
      heading.type = chosen->second;
    const bool is_text = options.plain_text || heading.name == "_id" || heading.name == "_rev";
    columns_.push_back(
        {std::move(heading.name), heading.type.value_or(ColumnType::text), !heading.type && !is_text});
  }
  check_names(options);
}

void CsvRecords::check_names(const CsvOptions& options) const {
  std::set<std::string_view> names;
  for (const Column& column : columns_) {
    if (!names.insert(column.name).second)
      throw header_error(concat("has two columns named `", column.name, "`."));
  }
  for (const auto& [name, type] : options.types) require_column(name);
}

void CsvRecords::require_column(const std::string& name) const {
  if (columns_.empty()) throw bad_request(concat(input_.name(), " has no rows, not even a header."));
  std::string hint;
  for (const Column& column : columns_) {
    if (column.name == name) return;
    if (equals_ignoring_case(column.name, name)) hint = concat(" It has `", column.name, "`.");
  }
  throw header_error(concat("has no column named `", name, "`.", hint));
}

std::string CsvRecords::misfit(const CsvRow& row) const {
  if (!row.problem.empty()) return row.problem;
  const auto extra = row.cells.subspan(std::min(row.cells.size(), columns_.size()));
  if (row.cells.size() >= headed_count_ && std::all_of(extra.begin(), extra.end(), is_empty)) return {};
  return concat("The row has ", counted(row.cells.size(), "cell"), ", but the header has ", headed_count_,
                '.');
}

Record CsvRecords::record_of(const CsvRow& row) const {
  Record record{.line = row.line, .problem = misfit(row)};
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (size_t index = 0; index < std::min(columns_.size(), row.cells.size()) && record.problem.empty();
       ++index) {
    const Column& column = columns_[index];
    const std::string_view cell = is_guarded_ ? unguarded(row.cells[index]) : row.cells[index];
    if (!is_utf8(cell)) {
      record.problem = not_utf8_problem;
    } else if (!cell.empty() && !append_cell_value(writer.key(column.name).next_value(), cell, column.type)) {
      record.problem = concat('`', cell.substr(0, longest_cell_shown), "` in the column `", column.name,
                              "` is not a ", type_name(column.type), '.');
    }
  }
  writer.end_object();
  if (record.problem.empty()) record.json = Json::trusted(std::move(text));
  return record;
}

Error CsvRecords::header_error(std::string_view problem) const {
  return bad_request(concat("The header of ", input_.name(), ", on line ", header_line_, ", ", problem));
}

}  // namespace coppice::cli
