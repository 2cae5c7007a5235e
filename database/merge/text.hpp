#pragma once

#include <optional>
#include <string>

namespace coppice {

/// Merges by lines, as git does. Nothing if the sides changed the same or neighbouring lines differently, or
/// if a text is too long to compare quickly.
std::optional<std::string> merge_lines(std::string base, std::string winner, std::string loser);

}  // namespace coppice
