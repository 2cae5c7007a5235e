#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "support/function_ref.hpp"
#include "support/json.hpp"

namespace coppice::cli {

/// What a file holds for one document.
struct Record {
  /// Where it starts.
  uint64_t line = 0;
  /// Missing if it could not be read.
  Json json;
  /// Why not.
  std::string problem;
};

using RecordVisitor = FunctionRef<void(Record)>;

inline constexpr std::string_view not_utf8_problem =
    "The text is not UTF-8. Name the file's encoding, as in --encoding windows-1252.";

}  // namespace coppice::cli
