#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/rev_id.hpp"
#include "support/error.hpp"

// What writes to a database ask for, and what they answer.
namespace coppice {

struct WriteAccess;

enum class WriteMode {
  /// Makes a new revision. A document fails with "conflict" if its parent is not a leaf, or if it names
  /// none while the document exists.
  edit,
  /// Stores revisions made elsewhere under their own ids (`new_edits=false`). A known one is no error.
  replicate,
};

/// A document as it was read. The sequence is 0 for one that did not exist.
struct ExpectedState {
  std::string id;
  uint64_t sequence = 0;
};

struct WriteOptions {
  /// Writes to one of these fail with "conflict" if its history has changed in any way since it was read.
  std::vector<ExpectedState> expected;
  /// A conflict, or a change to any of `expected`, written or not, is thrown instead, and nothing is saved.
  bool all_or_nothing = false;
  /// A replicated revision that is known only as an ancestor gets its body. Otherwise it is a replay.
  bool fill_ancestors = false;
  /// Under an access function. Without it, the documents wait in that function's backlog.
  const WriteAccess* access = nullptr;
};

struct WriteResult {
  std::string id;
  /// The new revision; on failure, the one that the document came with.
  RevId rev;
  std::optional<Error> error;
  /// The sequence under which this write stored the revision's body, or 0 if it stored none.
  uint64_t body = 0;
  /// Whether the document had more than one live leaf once the whole batch was written.
  bool in_conflict = false;
};

/// A note to save, or with no value, to erase.
struct NoteChange {
  std::string name;
  std::optional<std::string> value;
};

/// Leaves of one document, to purge or that were purged.
struct Purge {
  std::string id;
  std::vector<RevId> revs;
};

}  // namespace coppice
