#include "views/mango/projection.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/json_writer.hpp"

namespace coppice::mango {
namespace {

// Each field is looked up in each document.
constexpr size_t max_fields = 2000;

}  // namespace

Projection::Projection(JsonView fields) {
  if (!fields.is_array()) {
    throw Error("invalid_fields", concat("Fields must be an array of strings, not: ", fields.text()));
  }
  if (fields.size() > max_fields)
    throw Error("invalid_fields", concat("There are more than ", max_fields, " fields."));
  for (const JsonView field : fields.elements()) {
    if (!field.is_string())
      throw Error("invalid_field", concat("Invalid JSON for field spec: ", field.text()));
    add(FieldPath(field.string()));
  }
}

void Projection::add(const FieldPath& field) {
  std::vector<Part>* level = &parts_;
  for (const FieldPath::Step& step : field.steps()) {
    auto part = std::find_if(level->begin(), level->end(),
                             [&](const Part& known) { return known.step.name == step.name; });
    if (part == level->end()) part = level->insert(part, {.step = step});
    if (&step == &field.steps().back()) part->whole = true;
    level = &part->parts;
  }
}

void Projection::append(std::string& out, JsonView document) const {
  if (is_whole()) {
    out += document.text();
  } else {
    append_parts(out, parts_, document);
  }
}

bool Projection::append_parts(std::string& out, const std::vector<Part>& parts, JsonView value) {
  out += '{';
  const size_t start = out.size();
  for (const Part& part : parts) {
    const JsonView found = part.step.follow(value);
    if (!found.exists()) continue;
    const size_t before = out.size();
    if (before != start) out += ',';
    append_json_string(out, part.step.name);
    out += ':';
    if (part.whole) {
      out += found.text();
    } else if (!append_parts(out, part.parts, found)) {
      out.resize(before);
    }
  }
  const bool found_any = out.size() != start;
  out += '}';
  return found_any;
}

}  // namespace coppice::mango
