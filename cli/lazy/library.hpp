#pragma once

// Some libraries bring many others, which would cost every run of the program megabytes and milliseconds,
// though most runs never call them. The definitions in this folder stand in for a library's, so the linker
// leaves it out, and they load it at the first call. A call to a function that is not here still works: the
// linker then keeps the library.
namespace coppice::cli {

/// Ends the program if the library or the function is missing, as the loader would have at the start.
void* find_in_library(const char* library, const char* function);

}  // namespace coppice::cli

// These need the library's file name in `library`.
#define REAL(name)                                                                          \
  [] {                                                                                      \
    static const auto real =                                                                \
        reinterpret_cast<decltype(&(name))>(coppice::cli::find_in_library(library, #name)); \
    return real;                                                                            \
  }()

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists in parentheses.
#define FORWARD(result, name, parameters, arguments) \
  result name parameters { return REAL(name) arguments; }
// NOLINTEND(bugprone-macro-parentheses)
