#pragma once

#include "replicator/replica/replica.hpp"

namespace coppice::replication {

struct LocalCopy {
  Replica& source;
  Replica& target;
  /// Set if the target's feed does not translate, so checkpoints must be rewritten.
  const PositionMap* map = nullptr;
  /// The ids of the mirror's own checkpoints, which each side keeps for itself.
  std::set<std::string> left_alone;
  /// Also delete those that the source lacks.
  bool deletes = false;
  /// Brings the target's documents up to date. A pushing client's checkpoint says that the server holds its
  /// edits, so this is called between reading local documents and writing them.
  std::function<void()> catch_up;
};

/// Makes the target's local documents the source's, a page at a time. Returns how many it wrote.
uint64_t copy_local_documents(const LocalCopy& copy);

}  // namespace coppice::replication
