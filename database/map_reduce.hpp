#pragma once

#include <memory>

#include "views/design_document.hpp"
#include "views/index/index_definition.hpp"

namespace coppice {

class ScriptPool;

/// The one index that holds a design document's JavaScript views, in their order, so that each document is
/// read once for all of them. `partitioned` is the default for its option of that name.
IndexDefinitionPtr map_reduce_definition(ScriptPool& scripts, std::shared_ptr<const DesignDocument> design,
                                         bool partitioned);

/// The `_` members that a design document's map functions see, as DocumentFormat::extra_members takes them.
std::string mapped_members(const DocumentHead& head, const DesignDocument& design);

}  // namespace coppice
