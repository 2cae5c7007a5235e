#include "views/mango/selector.hpp"

#include <algorithm>

#include "engine/document_json.hpp"
#include "views/mango/condition.hpp"

namespace coppice {
namespace {

bool reads_only_body(const mango::Condition& condition) {
  if (condition.is_test()) return condition.field.is_in_body();
  return std::all_of(condition.children.begin(), condition.children.end(), reads_only_body);
}

}  // namespace

struct Selector::Compiled {
  explicit Compiled(JsonView selector)
      : text(selector), root(mango::compile_condition(text)), body_is_enough(reads_only_body(root)) {}

  Json text;
  mango::Condition root;
  bool body_is_enough;
};

Selector::Selector() {
  static const Selector everything(JsonView::trusted("{}"));
  compiled_ = everything.compiled_;
}

Selector::Selector(JsonView json) : compiled_(std::make_shared<const Compiled>(json)) {}

bool Selector::matches(JsonView document) const {
  const mango::RegexAllowance allowance;
  return compiled_->root.matches(document);
}

bool Selector::matches(const Document& document, std::string_view extra_members) const {
  if (compiled_->body_is_enough) return matches(JsonView::trusted(document.body));
  return matches(document_json(document, {.extra_members = extra_members}));
}

const mango::Condition& Selector::root() const { return compiled_->root; }

}  // namespace coppice
