#include "views/mango/field_path.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice::mango {
FieldPath::FieldPath(std::string_view text) : text_(text), steps_(1) {
  char previous = 0;
  for (const char character : text) {
    if (character == '.' && previous != '\\') {
      if (steps_.size() == max_json_depth)
        throw Error("invalid_field_name", "A field name has too many steps.");
      steps_.emplace_back();
    } else if (character != '\\') {
      steps_.back().name += character;
    }
    previous = character;
  }
  for (Step& step : steps_) {
    if (step.name.empty()) throw Error("invalid_field_name", concat("Invalid field name: ", text));
    step.index = parse_integer<size_t>(step.name);
  }
}

JsonView FieldPath::Step::follow(JsonView from) const {
  if (!from.is_array() || !index) return from[name];
  size_t position = 0;
  for (const JsonView element : from.elements()) {
    if (position++ == *index) return element;
  }
  return {};
}

FieldPath::Found FieldPath::find(JsonView root) const {
  JsonView value = root;
  for (const Step& step : steps_) {
    const JsonView next = step.follow(value);
    if (!next.exists()) return {.absent = value.is_object()};
    value = next;
  }
  return {.value = value};
}

}  // namespace coppice::mango
