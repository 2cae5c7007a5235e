#pragma once

#include <string>
#include <vector>

#include "engine/rev_id.hpp"

namespace coppice {

/// Why two leaves are not merged.
struct Obstacle {
  enum class Reason {
    /// Nothing is in the way, and the merge is about to be made.
    pending,
    no_rule,
    /// Both sides changed `fields`, and the rule does not say what to do.
    clash,
    /// The bodies of the ancestors in `missing` are needed.
    missing_base,
    /// The history does not show what the sides have in common: some is yet to arrive, or was stemmed.
    missing_history,
    /// The merged document was turned away, for the cause in `message`.
    refused,
  };

  Reason reason = Reason::pending;
  std::vector<std::string> fields;
  std::vector<RevId> missing;
  std::string message;
};

}  // namespace coppice
