#pragma once

#include <optional>
#include <string>

#include "support/error.hpp"
#include "support/json.hpp"
#include "views/script/runtime.hpp"

namespace coppice::script {

/// What a script threw.
struct Fault {
  /// For an Error object, such as "TypeError". Otherwise empty.
  std::string name;
  /// An Error object's message, a thrown string, or the JSON of anything else.
  std::string message;
  /// What was thrown, if JSON can say it. An Error object gives the fields that the script added.
  Json value;

  /// Clears the runtime's pending exception.
  static Fault take(Runtime& runtime);

  std::string describe() const;
  /// The error named by `["error", name, reason]` or `{error, reason}`, the forms that CouchDB passes on.
  std::optional<Error> named_error() const;
  /// That, or else one named after the Error object, or else `otherwise`.
  Error to_error(const std::string& otherwise) const;
};

/// A string's characters, or any other value's JSON.
std::string text_of(JsonView value);

}  // namespace coppice::script
