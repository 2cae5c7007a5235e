#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "support/json.hpp"

// The order of JSON values in views and Mango. Any thread may call these.
namespace coppice {

enum class Collation {
  /// null, false, true, numbers, strings, arrays, objects. Strings are in ICU's root order, in which
  /// canonically equivalent ones are equal.
  unicode,
  /// Erlang's order: numbers, false, null, true, objects, arrays, then strings by their UTF-8 bytes.
  raw,
};

/// Orders two values as their sort keys do. The missing value counts as null.
std::weak_ordering collate(JsonView left, JsonView right, Collation collation = Collation::unicode);

/// Appends bytes whose order is the order of the values. No sort key is the start of another, so more may
/// follow one without disturbing the order.
void append_sort_key(std::string& out, JsonView value, Collation collation = Collation::unicode);
std::string sort_key(JsonView value, Collation collation = Collation::unicode);

/// An array's sort key is these bytes, its elements' sort keys, and a zero byte. So this, with some elements'
/// keys appended, starts the key of every array that begins with those elements.
std::string_view array_sort_prefix(Collation collation = Collation::unicode);

/// Greater than the first byte of every sort key, and of every document id in an index.
inline constexpr char after_every_key = '\xFF';

/// Appends `text` so that byte order is kept whatever follows: 0 and 1 are escaped, and a 0 ends it.
void append_terminated(std::string& out, std::string_view text);
/// The text at the start of `bytes`. `scratch` is used only if it has escapes.
std::string_view read_terminated(std::string_view bytes, std::string& scratch);

/// Sort keys made under another version do not compare with ours.
const std::string& collator_version();

}  // namespace coppice
