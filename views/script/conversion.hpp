#pragma once

#include <string>

#include "support/json.hpp"
#include "views/script/runtime.hpp"

// Between normal-form JSON and JavaScript values, with no other text in between. All throw PendingException.
namespace coppice::script {

enum class Mutability { writable, frozen };

inline int property_flags(Mutability mutability) {
  return mutability == Mutability::frozen ? JS_PROP_ENUMERABLE : JS_PROP_C_W_E;
}

/// What JSON.parse would give, and if frozen, as after Object.freeze at every depth. Missing is null.
Value from_json(Runtime& runtime, JsonView json, Mutability mutability = Mutability::writable);

/// Appends what JSON.stringify would give, with null for nothing and U+FFFD for half a surrogate pair.
/// Nesting past max_json_depth, which includes any cycle, is a TypeError. `out` counts against the memory
/// limit.
void append_json(Runtime& runtime, JSValue value, std::string& out);
Json to_json(Runtime& runtime, JSValue value);

}  // namespace coppice::script
