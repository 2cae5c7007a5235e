#pragma once

#include <span>
#include <vector>

#include "database/conflicts.hpp"

namespace coppice {

/// Field by field through nested objects, then attachments by name. `ancestor` may be null.
std::vector<FieldDifference> differences_between(const Document* ancestor, std::span<const Document> sides);

}  // namespace coppice
