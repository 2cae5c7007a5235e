#include "cli/command.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "support/text.hpp"

namespace coppice::cli {
namespace {

void assign(std::string& target, const Option& /*option*/, const std::string& text) { target = text; }
void assign(std::optional<std::string>& target, const Option& /*option*/, const std::string& text) {
  target = text;
}

template <std::integral Integer>
void assign(std::optional<Integer>& target, const Option& option, const std::string& text) {
  target = parse_integer<Integer>(text);
  if (target) return;
  throw usage_error(
      concat(option.name(), " must be a whole number from 0 to ", std::numeric_limits<Integer>::max(), '.'));
}

void assign(std::vector<std::string>& target, const Option& /*option*/, const std::string& text) {
  for (const std::string_view item : split(text, ',')) target.emplace_back(item);
}

void take_value(const Option& option, const std::string& text) {
  const std::vector<std::string> choices = option.choices();
  if (!choices.empty() && std::find(choices.begin(), choices.end(), text) == choices.end())
    throw usage_error(concat(option.name(), " must be one of ", option.value_name(), '.'));
  const auto assign_to = [&]<class Value>(Value* target) {
    if constexpr (!std::is_same_v<Value, bool>) assign(*target, option, text);
  };
  std::visit(assign_to, option.target);
}

void add_option(CLI::App& parser, const Option& option) {
  const std::string names =
      option.letter == 0 ? std::string(option.name()) : concat('-', option.letter, ',', option.name());
  if (auto* const flag = std::get_if<bool*>(&option.target)) {
    parser.add_flag(names, **flag);
    return;
  }
  CLI::Option* const added = parser.add_option(names, [&option](const CLI::results_t& values) {
    for (const std::string& value : values) take_value(option, value);
    return true;
  });
  added->required(option.is_required());
  if (std::holds_alternative<std::vector<std::string>*>(option.target))
    added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

}  // namespace

std::string_view Option::name() const {
  const std::string_view word = synopsis.substr(0, synopsis.find(' '));
  return word.starts_with('[') ? word.substr(1, word.size() - 2) : word;
}

std::string_view Option::value_name() const {
  const size_t space = synopsis.find(' ');
  if (space != std::string_view::npos) return synopsis.substr(space + 1);
  return is_positional() ? name() : "";
}

std::vector<std::string> Option::choices() const {
  const std::vector<std::string_view> words = split(value_name(), '|');
  return words.size() < 2 ? std::vector<std::string>() : std::vector<std::string>(words.begin(), words.end());
}

bool parse_arguments(const Command& command, std::span<char* const> words) {
  CLI::App parser;
  for (const Option& option : command.options) add_option(parser, option);
  try {
    parser.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    return false;
  } catch (const CLI::ParseError& error) {
    throw usage_error(error.what());
  }
  return true;
}

}  // namespace coppice::cli
