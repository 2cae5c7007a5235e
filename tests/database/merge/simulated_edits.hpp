#pragma once

#include <bit>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/json_writer.hpp"

namespace coppice {

/// Edits by their numbers, one bit each.
using EditSet = uint64_t;

/// What a simulation's edits did, and so what a document that holds some of them must look like.
class SimulatedEdits {
 public:
  static constexpr size_t max_replicas = 6;
  static constexpr std::string_view rules = R"({"merge":[{"selector":{"type":"list"},"fields":{
      "count":"counter","price.total":"counter","tags":"set","notes":"text","seen.at":"max",
      "items":{"by":"sku"},"items.qty":"counter"}}]})";

  struct Edit {
    size_t replica = 0;
    /// The edit whose tag it removes.
    std::optional<size_t> untags;
    bool writes_note = false;
  };

  EditSet add(const Edit& edit) {
    edits_.push_back(edit);
    return bit(edits_.size() - 1);
  }
  EditSet all() const { return bit(edits_.size()) - 1; }
  static EditSet held_by(JsonView body) { return body["count"].integer().value_or(0); }

  /// `owner` has no policy, and may be missing.
  std::string body(EditSet held, JsonView owner) const {
    std::string text;
    JsonWriter writer(text);
    const int count = std::popcount(held);
    writer.begin_object().field("type", "list").field("count", held).field("tags", tags(held));
    writer.key("price").begin_object().field("total", count / 10.0).end_object();
    writer.key("seen").begin_object().field("at", std::bit_width(held)).end_object();
    writer.key("items").begin_array().value(json_object({{"sku", "milk"}, {"qty", count}}).view());
    for (const size_t edit : numbers(held)) writer.value(json_object({{"sku", edit}, {"qty", 1}}).view());
    writer.end_array().field("notes", notes(held));
    if (owner.exists()) writer.field("owner", owner);
    writer.end_object();
    return text;
  }

  /// Whether the body is exactly what the edits that it counts add up to, in any order of set and items.
  bool explains(JsonView actual) const {
    const EditSet held = held_by(actual);
    if ((held & ~all()) != 0) return false;
    const Json expected = Json::trusted(body(held, actual["owner"]));
    for (const JsonMember& member : expected.view().members()) {
      const JsonView value = actual[member.raw_name()];
      if (member.value.is_array() ? sorted(value) != sorted(member.value)
                                  : value.text() != member.value.text())
        return false;
    }
    return actual.size() == expected.view().size();
  }

  std::vector<size_t> numbers(EditSet held) const {
    std::vector<size_t> found;
    for (; held != 0; held &= held - 1) found.push_back(std::countr_zero(held));
    return found;
  }

 private:
  static EditSet bit(size_t number) { return EditSet{1} << number; }

  static std::multiset<std::string_view> sorted(JsonView array) {
    std::multiset<std::string_view> elements;
    for (const JsonView element : array.elements()) elements.insert(element.text());
    return elements;
  }

  std::vector<size_t> tags(EditSet held) const {
    EditSet kept = held;
    for (const size_t edit : numbers(held)) {
      if (edits_[edit].untags) kept &= ~bit(*edits_[edit].untags);
    }
    return numbers(kept);
  }

  /// Each replica writes on a line of its own.
  std::string notes(EditSet held) const {
    std::string text;
    for (size_t replica = 0; replica < max_replicas; ++replica) {
      text += concat("Replica ", replica, "\nwrote");
      for (const size_t edit : numbers(held)) {
        if (edits_[edit].replica == replica && edits_[edit].writes_note) text += concat(' ', edit);
      }
      text += '\n';
    }
    return text;
  }

  std::vector<Edit> edits_;
};

}  // namespace coppice
