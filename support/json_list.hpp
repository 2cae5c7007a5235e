#pragma once

#include <string_view>

#include "support/function_ref.hpp"
#include "support/json.hpp"

namespace coppice {

/// A long array in an outermost object, whose elements are taken as they are parsed. That saves finding each
/// of them again.
struct JsonList {
  std::string_view name;
  /// Called at each member of that name. Only the last counts, as with any key.
  FunctionRef<void()> restart;
  /// The view dies when this returns.
  FunctionRef<void(JsonView)> take;
};

/// Json::parse, but the list is left empty. If this throws, drop what was taken.
Json parse_json_list(std::string_view text, const JsonList& list);

}  // namespace coppice
