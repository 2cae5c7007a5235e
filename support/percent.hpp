#pragma once

#include <string>
#include <string_view>

namespace coppice {

/// Escapes all but letters, digits and `-_.:`, as CouchDB does, so the result is safe as one segment of a
/// path or as a value in a query.
std::string percent_encode(std::string_view text);

/// A plus stays a plus, and a percent sign that starts no escape stays as it is.
std::string percent_decode(std::string_view text);

}  // namespace coppice
