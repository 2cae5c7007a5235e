#pragma once

#include <memory>
#include <vector>

#include "database/database.hpp"
#include "views/mango/selector.hpp"

namespace coppice {

/// The changes that a feed under one selector need examine, as Mango indexes tell them. A document never
/// changes without taking a new sequence, so a plan stays true for every snapshot taken after it was made.
struct ChangePlan {
  /// Ascending. Every change up to `through` that has a matching leaf is among them.
  std::vector<Sequence> sequences;
  Sequence through = 0;
};

/// A plan that reaches well past `after`. Null if no index fits, if the indexes are too far behind, if so
/// many documents match that a scan is quicker, or if making one would cost more than examining `affordable`
/// changes. It never waits for an index. Recent plans are kept, so a client that pages pays for one.
std::shared_ptr<const ChangePlan> plan_changes(const Database& database, const Selector& selector,
                                               Sequence after, uint64_t affordable);

}  // namespace coppice
