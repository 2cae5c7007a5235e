#include "database/merge/differences.hpp"

#include <algorithm>

#include "database/merge/values.hpp"
#include "support/json_writer.hpp"

namespace coppice {
namespace {

/// Each difference has a value for every side. This bounds their product, far above what a person would read.
constexpr size_t max_values = 100'000;
/// Every member of an object repeats its path, so an object with a longer one is compared whole.
constexpr size_t max_object_path_bytes = 512;

/// A field's value on each side, and last in the ancestor.
using Versions = std::vector<JsonView>;

class DifferenceFinder {
 public:
  explicit DifferenceFinder(bool has_ancestor) : has_ancestor_(has_ancestor) {}

  void compare_members(const Versions& objects, const std::string& prefix) {
    const std::vector<KeyedValues> members(objects.begin(), objects.end());
    KeyedValues seen;
    for (const KeyedValues& object : members) {
      for (const auto& [key, value] : object.entries()) {
        if (found.size() * objects.size() >= max_values) return;
        if (!seen.add(key, value)) continue;
        Versions values;
        for (const KeyedValues& other : members) values.push_back(other.find(key));
        compare(values, prefix + path_step(JsonView::trusted(key)));
      }
    }
  }

  std::vector<FieldDifference> found;

 private:
  void compare(const Versions& values, const std::string& field) {
    const auto sides = std::span(values).first(values.size() - 1);
    const auto compared = has_ancestor_ ? std::span(values) : sides;
    const auto is_object = [](JsonView value) { return value.is_object(); };
    if (!field.starts_with('_') && field.size() <= max_object_path_bytes &&
        std::all_of(sides.begin(), sides.end(), is_object))
      return compare_members(values, field + '.');
    if (std::all_of(compared.begin(), compared.end(),
                    [&](JsonView value) { return same_value(value, values[0]); }))
      return;
    found.push_back({field, Json(values.back()), std::vector<Json>(sides.begin(), sides.end())});
  }

  bool has_ancestor_;
};

Json describe_attachments(const Document& document) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (const Attachment& attachment : document.attachments) {
    writer.key(attachment.name).begin_object().field("content_type", attachment.content_type);
    writer.field("digest", attachment.digest).field("length", attachment.length).end_object();
  }
  writer.end_object();
  return Json::trusted(std::move(text));
}

}  // namespace

std::vector<FieldDifference> differences_between(const Document* ancestor, std::span<const Document> sides) {
  Versions bodies;
  std::vector<Json> attachments;
  for (const Document& side : sides) {
    bodies.push_back(JsonView::trusted(side.body));
    attachments.push_back(describe_attachments(side));
  }
  const bool has_fields = ancestor && !ancestor->deleted;
  bodies.push_back(has_fields ? JsonView::trusted(ancestor->body) : JsonView());
  attachments.push_back(has_fields ? describe_attachments(*ancestor) : Json());

  DifferenceFinder finder(ancestor != nullptr);
  finder.compare_members(bodies, "");
  finder.compare_members(Versions(attachments.begin(), attachments.end()), "_attachments.");
  return std::move(finder.found);
}

}  // namespace coppice
