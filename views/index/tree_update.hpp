#pragma once

#include <string>
#include <string_view>

#include "views/index/page_writer.hpp"
#include "views/index/sorted_edits.hpp"

namespace coppice {

/// Applies the edits, of which only one may set each key, to the B+tree at `root`, and returns the new root.
/// `replaced` hears of each entry that goes. With a `reducer`, the entries must be rows of a view, and each
/// page is summarised.
std::string update_tree(PageWriter& pages, std::string_view root, SortedEdits edits, Reducer* reducer,
                        FunctionRef<void(const TreeEdit&)> replaced);

}  // namespace coppice
