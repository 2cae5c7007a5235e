#include "support/options.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

std::string listed(std::initializer_list<std::string_view> names) {
  std::string text;
  for (const std::string_view name : names) text += concat(text.empty() ? "" : ", ", name);
  return text;
}

Error must_be(std::string_view name, std::string_view what) {
  return bad_request(concat("The option `", name, "` must be ", what, '.'));
}

}  // namespace

Options::Options(Json object, std::initializer_list<std::string_view> known) : object_(std::move(object)) {
  if (!json().is_object()) throw bad_request("The options must be a JSON object.");
  for (const JsonMember& member : json().members()) {
    if (std::find(known.begin(), known.end(), member.raw_name()) != known.end()) continue;
    throw bad_request(
        concat("There is no option `", member.raw_name(), "`. These are: ", listed(known), '.'));
  }
}

bool Options::flag(std::string_view name, bool otherwise) const {
  if (!has(name)) return otherwise;
  if (!object_[name].is_boolean()) throw must_be(name, "true or false");
  return object_[name].is_true();
}

std::string Options::text(std::string_view name) const {
  if (has(name) && !object_[name].is_string()) throw must_be(name, "a string");
  return object_[name].string();
}

std::optional<uint64_t> Options::count(std::string_view name) const {
  const std::optional<uint64_t> count = parse_integer(object_[name].text());
  if (has(name) && !count) throw must_be(name, "a whole number, and not negative");
  return count;
}

size_t Options::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  if (!has(name)) return 0;
  const auto* const found = std::find(choices.begin(), choices.end(), text(name));
  if (found == choices.end()) throw must_be(name, "one of " + listed(choices));
  return found - choices.begin();
}

}  // namespace coppice
