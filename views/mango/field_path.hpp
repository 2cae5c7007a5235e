#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.hpp"

namespace coppice::mango {

/// A field's name, such as `address.lines.0`. Dots lead into objects and arrays, and a backslash makes the
/// next dot or `$` part of the name.
class FieldPath {
 public:
  struct Step {
    std::string name;
    /// If the name is a number, it also selects an element.
    std::optional<size_t> index;

    JsonView follow(JsonView from) const;
  };

  struct Found {
    JsonView value;
    /// Whether the value is missing because an object lacks the member, rather than because the path ran into
    /// a scalar or off an array. Only the first satisfies `$exists: false`.
    bool absent = false;
  };

  /// The value itself.
  FieldPath() = default;
  /// Throws Error "invalid_field_name" if a step is empty.
  explicit FieldPath(std::string_view text);

  const std::string& text() const { return text_; }
  std::span<const Step> steps() const { return steps_; }
  bool empty() const { return steps_.empty(); }
  bool is_id() const { return text_ == "_id"; }
  /// Whether a document's body is enough to find it, without `_id`, `_rev` and the like.
  bool is_in_body() const { return !empty() && !steps_.front().name.starts_with('_'); }

  Found find(JsonView root) const;

  bool operator==(const FieldPath& other) const { return text_ == other.text_; }

 private:
  std::string text_;
  std::vector<Step> steps_;
};

}  // namespace coppice::mango
