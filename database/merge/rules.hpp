#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/document.hpp"
#include "views/mango/field_path.hpp"
#include "views/mango/selector.hpp"

namespace coppice {

/// What to do where both sides changed a field.
enum class Policy {
  /// Objects merge field by field, and anything else clashes.
  none,
  counter,
  set,
  text,
  max,
  min,
  winner,
  /// An array of objects, merged element by element.
  by_key,
};

/// The policy of one field, and of those inside it. Inside `by_key` are the fields of each element.
struct FieldRule {
  /// As a JSON string.
  std::string name;
  Policy policy = Policy::none;
  /// For `by_key`: what tells the elements apart.
  mango::FieldPath key;
  std::vector<FieldRule> inner;
  /// Whether this field or any inside it is a counter.
  bool counts = false;

  /// One with no policy, if there is no rule for that field.
  const FieldRule& find(std::string_view json_name) const;
};

struct MergeRule {
  Selector selector;
  FieldRule fields;
  /// Whether a clash takes the winner's value, rather than leave the conflict standing.
  bool winner_takes_clashes = false;

  bool covers(const Document& document) const;
};

/// A database's rules, in the order of their design documents' ids and then as written.
class MergeRules {
 public:
  /// Appends those under `merge`. Throws Error "invalid_design_doc", with the path of the mistake, having
  /// added none.
  void add_from(JsonView design_document);
  /// The same for one that is stored already: a mistake is logged.
  void add_if_sound(JsonView design_document);

  bool empty() const { return rules_.empty(); }
  /// The first that covers both, or null.
  const MergeRule* find(const Document& one, const Document& other) const;
  bool covers(const Document& document) const;
  /// Whether a rule with a counter covers it.
  bool counts(const Document& document) const;

 private:
  std::vector<MergeRule> rules_;
};

}  // namespace coppice
