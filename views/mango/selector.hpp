#pragma once

#include <memory>
#include <string_view>

#include "engine/document.hpp"
#include "support/json.hpp"

namespace coppice {

namespace mango {
struct Condition;
}

/// A compiled Mango selector, such as `{"year": {"$gt": 2010}}`. It is cheap to copy, and any thread may
/// match.
class Selector {
 public:
  /// Matches everything.
  Selector();
  /// Throws Error "invalid_selector_json", "invalid_operator", "invalid_selector", "invalid_field_name" or
  /// "bad_arg". It keeps its own copy of `json`.
  explicit Selector(JsonView json);

  /// These throw Error "regex_too_costly" rather than let a `$regex` run without bound.
  bool matches(JsonView document) const;
  /// The document as its JSON form shows it, `_id`, `_rev`, `_deleted` and `_attachments` included.
  /// `extra_members` is as in DocumentFormat.
  bool matches(const Document& document, std::string_view extra_members = {}) const;

  /// The conditions in normal form, for the query planner.
  const mango::Condition& root() const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace coppice
