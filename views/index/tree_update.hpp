#pragma once

#include <span>
#include <string>
#include <string_view>

#include "views/index/page_writer.hpp"

namespace coppice {

/// An empty value erases the key.
struct TreeEdit {
  std::string_view key;
  std::string_view value;

  bool operator<(const TreeEdit& other) const { return key < other.key; }
};

/// Applies sorted edits, one for each key, to the B+tree at `root`, and returns the new root. `replaced`
/// hears of each entry that goes. With a `reducer`, the entries must be rows of a view, and each page is
/// summarised.
std::string update_tree(PageWriter& pages, std::string_view root, std::span<const TreeEdit> edits,
                        Reducer* reducer, FunctionRef<void(const TreeEdit&)> replaced);

}  // namespace coppice
