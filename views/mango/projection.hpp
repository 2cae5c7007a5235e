#pragma once

#include <string>
#include <vector>

#include "views/mango/field_path.hpp"

namespace coppice::mango {

/// A query's `fields`: the parts of a document to give.
class Projection {
 public:
  /// The whole document.
  Projection() = default;
  /// An empty array is the whole document too. Throws Error "invalid_fields", "invalid_field" or
  /// "invalid_field_name".
  explicit Projection(JsonView fields);

  bool is_whole() const { return parts_.empty(); }
  /// Appends an object of those fields that the document has, in the order that they were named.
  void append(std::string& out, JsonView document) const;

 private:
  struct Part {
    FieldPath::Step step;
    bool whole = false;
    std::vector<Part> parts;
  };

  void add(const FieldPath& field);
  static bool append_parts(std::string& out, const std::vector<Part>& parts, JsonView value);

  std::vector<Part> parts_;
};

}  // namespace coppice::mango
