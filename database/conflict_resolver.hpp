#pragma once

#include <deque>

#include "database/conflicts.hpp"

namespace coppice {

/// Puts conflicts to an app: first those that stand, then each that arises or changes. Those that a merge
/// rule is about to settle are left to it. It never waits for one. For one thread at a time.
class ConflictResolver {
 public:
  /// Gives `{"pick": REV}` or `{"doc": {…}}`, or the missing value to leave the conflict.
  using Choose = FunctionRef<Json(const Conflict&)>;

  explicit ConflictResolver(Database database);

  /// Does a bounded piece of work, and says whether more is waiting. If a choice fails or is refused, that is
  /// logged, and the conflict stands. Throws Error "not_found" once the database is deleted.
  bool step(Choose choose);

 private:
  bool find_more();
  void resolve(const std::string& id, Choose choose) const;

  const Database database_;
  std::deque<std::string> ids_;
  /// What is left to read of the index of conflicts. After that, the changes since `examined_` are read.
  std::optional<IdRange> standing_ = IdRange();
  Sequence examined_;
};

}  // namespace coppice
