#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "support/json.hpp"

namespace coppice {

/// A JSON object of options, read strictly, so that a misspelt one is not passed over. A null counts as
/// absent. Everything here throws Error "bad_request", naming the option but never its value.
class Options {
 public:
  Options(Json object, std::initializer_list<std::string_view> known);

  JsonView json() const { return object_; }
  JsonView operator[](std::string_view name) const { return object_[name]; }
  bool has(std::string_view name) const { return object_[name].exists() && !object_[name].is_null(); }

  bool flag(std::string_view name, bool otherwise = false) const;
  /// Empty if it is absent.
  std::string text(std::string_view name) const;
  std::optional<uint64_t> count(std::string_view name) const;
  /// Its place among `choices`, of which the first is the default.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

 private:
  Json object_;
};

}  // namespace coppice
