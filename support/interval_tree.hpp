#pragma once

#include <algorithm>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "support/function_ref.hpp"

namespace coppice {

/// Ranges of bytes, which may overlap, each with an owner. Finding those that hold a point costs the
/// logarithm of their number for each one found. It is a treap in which every node knows the furthest end
/// below it.
template <class Owner>
class IntervalTree {
 public:
  bool empty() const { return !root_; }

  /// From `begin` up to, but without, `end`.
  void insert(std::string begin, std::string end, Owner* owner) {
    auto [before, rest] = split(std::move(root_), begin, owner, Ties::go_right);
    auto node = std::make_unique<Node>(Node{std::move(begin), std::move(end), owner, priorities_()});
    root_ = join(join(std::move(before), refreshed(std::move(node))), std::move(rest));
  }

  /// Removes the owner's ranges that start at `begin`.
  void erase(std::string_view begin, Owner* owner) {
    auto [before, rest] = split(std::move(root_), begin, owner, Ties::go_right);
    root_ = join(std::move(before), split(std::move(rest), begin, owner, Ties::go_left).second);
  }

  /// Visits the owner of each range that holds any of `points`, which are sorted.
  void find(std::span<const std::string> points, FunctionRef<void(Owner&)> visit) const {
    find(root_.get(), points, visit);
  }

 private:
  struct Node;
  using Link = std::unique_ptr<Node>;
  struct Node {
    std::string begin;
    std::string end;
    Owner* owner;
    std::minstd_rand::result_type priority;
    std::string_view furthest_end;
    Link left;
    Link right;
  };
  enum class Ties { go_left, go_right };

  static Link refreshed(Link node) {
    node->furthest_end = node->end;
    for (const Node* child : {node->left.get(), node->right.get()}) {
      if (child) node->furthest_end = std::max(node->furthest_end, child->furthest_end);
    }
    return node;
  }

  static std::pair<Link, Link> split(Link node, std::string_view begin, Owner* owner, Ties ties) {
    if (!node) return {};
    const auto order =
        node->begin != begin ? node->begin <=> begin : std::compare_three_way()(node->owner, owner);
    if (order < 0 || (order == 0 && ties == Ties::go_left)) {
      auto [left, right] = split(std::move(node->right), begin, owner, ties);
      node->right = std::move(left);
      return {refreshed(std::move(node)), std::move(right)};
    }
    auto [left, right] = split(std::move(node->left), begin, owner, ties);
    node->left = std::move(right);
    return {std::move(left), refreshed(std::move(node))};
  }

  static Link join(Link left, Link right) {
    if (!left || !right) return left ? std::move(left) : std::move(right);
    if (left->priority > right->priority) {
      left->right = join(std::move(left->right), std::move(right));
      return refreshed(std::move(left));
    }
    right->left = join(std::move(left), std::move(right->left));
    return refreshed(std::move(right));
  }

  static void find(const Node* node, std::span<const std::string> points, FunctionRef<void(Owner&)> visit) {
    for (; node && !points.empty() && points.front() < node->furthest_end; node = node->right.get()) {
      find(node->left.get(), points, visit);
      points = {std::lower_bound(points.begin(), points.end(), node->begin), points.end()};
      if (!points.empty() && points.front() < node->end) visit(*node->owner);
    }
  }

  Link root_;
  std::minstd_rand priorities_;
};

}  // namespace coppice
