#pragma once

#include <string>

#include "support/error.hpp"
#include "support/function_ref.hpp"

namespace coppice {

/// The name of the Error that `action` throws, or "no error".
inline std::string error_of(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    return error.name();
  }
  return "no error";
}

}  // namespace coppice
