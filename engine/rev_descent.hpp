#pragma once

#include <span>
#include <vector>

#include "engine/rev_tree.hpp"

namespace coppice {

/// The leaves that are, or descend from, any of the nodes at these places, in no order. It costs the tree's
/// size once, however many they are.
std::vector<Revision> leaves_below_any(const RevTree& tree, std::span<const uint32_t> ancestors);

}  // namespace coppice
