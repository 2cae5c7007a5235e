#pragma once

#include <string>

#include "views/script/runtime.hpp"

namespace coppice::script {

/// The function that a design document's `source` stands for: a script whose last expression is a function,
/// which may be an anonymous `function (…) {…}`, or else one named function. Any other value is returned as
/// it is. Throws PendingException.
Value evaluate_function(Runtime& runtime, const std::string& source, const std::string& file_name);

}  // namespace coppice::script
