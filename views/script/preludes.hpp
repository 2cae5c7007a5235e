#pragma once

#include <string_view>

// The globals that are simpler to write in JavaScript. Each prelude is a function that is called once, with
// the sandbox's host functions.
namespace coppice::script {

/// `log`, `sum`, `toJSON`, `isArray` and `require`. It also disables `eval` and its like.
extern const std::string_view common_prelude;

/// `start`, `send`, `getRow`, `provides` and `registerType`. It returns the drivers `show` and `list`, which
/// are called as the function itself would be, with the function as a first argument.
extern const std::string_view rendering_prelude;

}  // namespace coppice::script
