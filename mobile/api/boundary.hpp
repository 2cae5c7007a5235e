#pragma once

#include <string_view>

#include "engine/document_write.hpp"
#include "mobile/include/coppice.h"
#include "support/json.hpp"

// What every function of coppice.h does with its arguments, results and exceptions.
namespace coppice::mobile {

/// Stores the exception being handled in `*error`, unless that is null.
void report_exception(coppice_error** error) noexcept;

/// The result of `body`, or if it throws, null or false.
template <class Body>
auto guarded(coppice_error** error, const Body& body) noexcept {
  using Result = decltype(body());
  try {
    if constexpr (std::is_void_v<Result>) {
      body();
      return true;
    } else {
      return body();
    }
  } catch (...) {
    report_exception(error);
    if constexpr (std::is_void_v<Result>) {
      return false;
    } else {
      return Result{};
    }
  }
}

/// These throw Error "bad_request", naming the argument as `what`.
void require(bool is_given, std::string_view what);
std::string_view text_argument(const char* text, std::string_view what);
std::string_view name_argument(coppice_name name, std::string_view what);
Json json_argument(const char* text, std::string_view what);
/// An object, which is empty if `text` is null.
Json options_argument(const char* text);
/// No revision if `text` is null.
RevId rev_argument(const char* text);

/// A copy for coppice_free.
char* give(std::string_view text);
inline char* give(const Json& json) { return give(json.text()); }
char* give_saved(std::string_view id, const RevId& rev);

Json error_json(const Error& error);

}  // namespace coppice::mobile
