#include "cli/formats/csv_cells.hpp"

#include <algorithm>
#include <array>

#include "cli/command.hpp"
#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

/// In the order of ColumnType.
constexpr std::array<std::string_view, 4> type_names = {"text", "number", "boolean", "json"};
/// Any decimal of so many digits comes back from a double unchanged.
constexpr size_t max_exact_digits = 15;

bool is_digits(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](char c) { return c >= '0' && c <= '9'; });
}

/// Also 16 or 17 digits with a fraction, where they are the shortest spelling of their double.
bool is_plain_number(std::string_view cell) {
  const std::string_view digits = cell.substr(cell.starts_with('-') ? 1 : 0);
  const size_t point = digits.find('.');
  const std::string_view whole = digits.substr(0, point);
  if (!is_digits(whole) || (whole.size() > 1 && whole.starts_with('0')) || whole.size() > max_exact_digits)
    return false;
  if (point == std::string_view::npos) return cell != "-0";
  const std::string_view fraction = digits.substr(point + 1);
  // JavaScript writes smaller numbers with an exponent.
  if (!is_digits(fraction) || fraction.ends_with('0') || digits.starts_with("0.000000")) return false;
  return digits.size() <= max_exact_digits + 1 || to_json(JsonView::trusted(cell).number()).text() == cell;
}

/// Spreadsheets write TRUE, and Python True.
bool is_boolean(std::string_view cell) {
  return equals_ignoring_case(cell, "true") || equals_ignoring_case(cell, "false");
}

std::optional<Json> as_json(std::string_view cell) {
  if (is_boolean(cell)) return Json::trusted(to_lower(cell));
  constexpr std::string_view starts = "{[\"-0123456789n";
  if (cell.empty() || starts.find(cell.front()) == std::string_view::npos) return std::nullopt;
  return Json::try_parse(cell);
}

bool starts_formula(std::string_view text) {
  const size_t first = text.find_first_not_of("' ");
  return first != std::string_view::npos &&
         std::string_view("=+-@\t\r\n").find(text[first]) != std::string_view::npos;
}

}  // namespace

std::string_view type_name(ColumnType type) { return type_names[static_cast<size_t>(type)]; }

std::optional<ColumnType> type_named(std::string_view name) {
  const auto* const found = std::find(type_names.begin(), type_names.end(), name);
  if (found == type_names.end()) return std::nullopt;
  return static_cast<ColumnType>(found - type_names.begin());
}

Heading Heading::parse(std::string_view cell) {
  const size_t colon = cell.rfind(':');
  const auto type = colon == std::string_view::npos ? std::nullopt : type_named(cell.substr(colon + 1));
  return {std::string(type ? cell.substr(0, colon) : trim(cell)), type};
}

void TypeGuess::add(std::string_view cell) {
  if (cell.empty()) return;
  has_cells_ = true;
  all_numbers_ = all_numbers_ && is_plain_number(cell);
  all_booleans_ = all_booleans_ && is_boolean(cell);
}

ColumnType TypeGuess::type() const {
  if (!has_cells_) return ColumnType::text;
  return all_numbers_ ? ColumnType::number : all_booleans_ ? ColumnType::boolean : ColumnType::text;
}

bool is_number(std::string_view cell) {
  return is_plain_number(cell) || as_json(cell).value_or(Json()).view().is_number();
}

bool resembles_number(std::string_view cell) {
  // By their bytes, which is near enough for a hint. Two of the spaces are no-break ones.
  constexpr std::string_view around = "+-\u2212$€£¥%()., \u00a0\u202f";
  constexpr std::string_view within = "0123456789.,' \u00a0\u202f";
  const size_t first = cell.find_first_not_of(around);
  if (first == std::string_view::npos) return false;
  const std::string_view middle = cell.substr(first, cell.find_last_not_of(around) + 1 - first);
  return middle.find_first_not_of(within) == std::string_view::npos || is_number(middle);
}

bool append_cell_value(std::string& out, std::string_view cell, ColumnType type) {
  if (type == ColumnType::number && is_plain_number(cell)) {
    out += cell;
    return true;
  }
  const Json value = type == ColumnType::text
                         ? Json()
                         : as_json(type == ColumnType::json ? cell : trim(cell)).value_or(Json());
  if (type == ColumnType::number && !value.view().is_number()) return false;
  if (type == ColumnType::boolean && !value.view().is_boolean()) return false;
  if (value.exists()) {
    out += value.text();
  } else {
    append_json_string(out, cell);
  }
  return true;
}

std::string cell_text(JsonView value, ColumnType type) {
  if (!value.is_string()) return std::string(value.text());
  std::string text = value.string();
  return type == ColumnType::json && (text.empty() || as_json(text)) ? std::string(value.text()) : text;
}

std::string guarded(std::string cell) {
  return starts_formula(cell) && !is_number(cell) ? '\'' + cell : cell;
}

std::string_view unguarded(std::string_view cell) {
  return cell.substr(cell.starts_with('\'') && starts_formula(cell) ? 1 : 0);
}

char parse_separator(std::string_view text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() == 1 && text != "\"" && text != "\n" && text != "\r") return text.front();
  throw usage_error("--separator must be one character, or `tab`.");
}

}  // namespace coppice::cli
