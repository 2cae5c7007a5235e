#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/rev_id.hpp"
#include "support/error.hpp"

// What writes to a database ask for, and what they answer.
namespace coppice {

enum class WriteMode {
  /// Makes a new revision. A document fails with "conflict" if its parent is not a leaf, or if it names
  /// none while the document exists.
  edit,
  /// Stores revisions made elsewhere under their own ids (`new_edits=false`). A known one is no error.
  replicate,
};

struct WriteResult {
  std::string id;
  /// The new revision; on failure, the one that the document came with.
  RevId rev;
  std::optional<Error> error;
  /// The sequence under which this write stored the revision's body, or 0 if it stored none.
  uint64_t body = 0;
};

/// Leaves of one document, to purge or that were purged.
struct Purge {
  std::string id;
  std::vector<RevId> revs;
};

}  // namespace coppice
