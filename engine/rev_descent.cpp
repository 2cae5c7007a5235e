#include "engine/rev_descent.hpp"

namespace coppice {

std::vector<Revision> leaves_below_any(const RevTree& tree, std::span<const uint32_t> ancestors) {
  if (ancestors.empty()) return {};
  // Each node is judged once, so many branches off one long trunk cost no more than the tree's size.
  enum class Below : uint8_t { unknown, yes, no };
  const std::span<const RevTree::Node> nodes = tree.nodes();
  std::vector<Below> below(nodes.size(), Below::unknown);
  for (const uint32_t ancestor : ancestors) below[ancestor] = Below::yes;
  std::vector<Revision> leaves;
  for (uint32_t leaf = 0; leaf < nodes.size(); ++leaf) {
    if (!nodes[leaf].leaf) continue;
    uint32_t judged = leaf;
    while (judged != RevTree::none && below[judged] == Below::unknown) judged = nodes[judged].parent;
    const Below verdict = judged == RevTree::none ? Below::no : below[judged];
    for (uint32_t index = leaf; index != judged; index = nodes[index].parent) below[index] = verdict;
    if (verdict == Below::yes) leaves.push_back(nodes[leaf].revision);
  }
  return leaves;
}

}  // namespace coppice
