#pragma once

#include <cstdint>
#include <string_view>

namespace coppice {

/// Reads a client's `since` for a log that is named `instance` and ends at `latest`. See parse_since.
uint64_t parse_sequence_text(std::string_view since, std::string_view instance, uint64_t latest);

}  // namespace coppice
