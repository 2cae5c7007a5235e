#include "engine/rev_tree.hpp"

#include <algorithm>
#include <catch2/catch.hpp>
#include <random>
#include <set>

#include "support/bytes.hpp"
#include "support/text.hpp"
#include "tests/engine/fixtures.hpp"

namespace coppice {
namespace {

MergeOutcome merge(RevTree& tree, std::string_view path, uint64_t limit = UINT64_MAX) {
  const bool deleted = path.starts_with('!');
  MergeOutcome outcome = tree.merge({revs(path.substr(deleted ? 1 : 0)), deleted, 1}, limit);
  tree.stem(limit);
  return outcome;
}

/// Paths as revs() reads them. One that starts with `!` ends in a tombstone.
RevTree tree_of(std::initializer_list<std::string_view> paths, uint64_t limit = UINT64_MAX) {
  RevTree tree;
  for (const std::string_view path : paths) merge(tree, path, limit);
  return tree;
}

/// Every leaf with its history, in winning order.
std::string describe(const RevTree& tree) {
  std::string text;
  for (const Revision& leaf : tree.leaves()) {
    text += concat(text.empty() ? "" : " ", leaf.deleted ? "!" : "", leaf.id.generation());
    for (const Revision* revision : tree.history(leaf.id)) {
      const std::string rev = revision->id.str();
      text += concat(revision->id == leaf.id ? '-' : '<', rev.substr(rev.find('-') + 1));
    }
  }
  return text;
}

TEST_CASE("live leaves win, then the higher generation as a number, then the higher hash", "[rev_tree]") {
  const RevTree tree = tree_of({"9-z", "!11-x", "10-b", "10-a"});
  CHECK(describe(tree) == "10-b 10-a 9-z !11-x");
  CHECK(tree.winner().id.str() == "10-b");
}

TEST_CASE("32 hex digits rank as the bytes that they spell", "[rev_tree]") {
  CHECK(tree_of({"1-zz", "1-FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF"}).winner().id.str() ==
        "1-" + std::string(32, 'f'));
}

TEST_CASE("one path joins several roots", "[rev_tree]") {
  RevTree tree = tree_of({"2-b<a", "4-d"});
  const MergeOutcome outcome = merge(tree, "4-d<c<b<a");
  CHECK(outcome.changed);
  CHECK_FALSE(outcome.new_leaf);
  CHECK(describe(tree) == "4-d<c<b<a");
}

TEST_CASE("one id is one node", "[rev_tree]") { CHECK(describe(tree_of({"2-b<a", "2-b<q"})) == "2-b<a"); }

TEST_CASE("a replay changes nothing, even with history that was stemmed", "[rev_tree]") {
  RevTree tree = tree_of({"5-e<d<c<b<a"}, 3);
  CHECK_FALSE(merge(tree, "5-e<d<c<b<a", 3).changed);
  CHECK_FALSE(merge(tree, "4-d<c<b", 3).changed);
  CHECK(describe(tree) == "5-e<d<c");
}

TEST_CASE("stemming keeps each leaf's own newest revisions", "[rev_tree]") {
  CHECK(describe(tree_of({"2-x<a", "6-f<e<d<c<b<a"}, 3)) == "6-f<e<d 2-x<a");
  CHECK(describe(tree_of({"5-e<d<c<b<a", "2-b<a"}, 3)) == "5-e<d<c 2-b<a");
}

TEST_CASE("purging removes a leaf and the ancestors that only it had", "[rev_tree]") {
  RevTree tree = tree_of({"3-c<b<a", "2-x<a"});
  CHECK(tree.purge(revs("2-b")).empty());
  CHECK(tree.purge(revs("3-c")).size() == 2);
  CHECK(describe(tree) == "2-x<a");
}

TEST_CASE("the leaves below a revision are those that descend from it", "[rev_tree]") {
  const RevTree tree = tree_of({"3-c<b<a", "!3-d<b<a", "2-x<a", "1-q"});
  CHECK(tree.leaves_below(RevId::parse("2-b")).size() == 2);
  CHECK(tree.leaves_below(RevId::parse("1-a")).size() == 3);
  CHECK(tree.leaves_below(RevId::parse("1-q")).size() == 1);
  CHECK(tree.leaves_below(RevId::parse("1-unknown")).empty());
}

/// Random edits of one document, each sent with a random part of its history.
struct History {
  struct Sent {
    std::vector<RevId> revs;
    bool deleted;
  };
  std::vector<Sent> sent;
  std::set<RevId> childless;

  explicit History(std::mt19937& random) {
    std::vector<std::vector<RevId>> made;
    for (const size_t count = 1 + random() % 80; made.size() < count;) {
      std::vector<RevId> path;
      if (!made.empty() && random() % 10 != 0)
        path = made[made.size() - 1 - random() % std::min<size_t>(made.size(), 6)];
      if (!path.empty()) childless.erase(path.front());
      path.insert(path.begin(), RevId(path.size() + 1, concat(random() % 100, '.', made.size())));
      childless.insert(path.front());
      made.push_back(path);
      const bool deleted = random() % 4 == 0;
      for (int copy = 0; copy < 2; ++copy) {
        sent.push_back(
            {{path.begin(), path.begin() + 1 + static_cast<int>(random() % path.size())}, deleted});
      }
    }
  }

  RevTree merged(std::mt19937& random, uint64_t limit) {
    std::shuffle(sent.begin(), sent.end(), random);
    RevTree tree;
    for (const Sent& path : sent) {
      tree.merge({path.revs, path.deleted, 1}, limit);
      tree.stem(limit);
      if (random() % 32 != 0) continue;
      std::string bytes;
      tree.encode(bytes);
      ByteReader reader(bytes);
      tree = RevTree::decode(reader);
    }
    return tree;
  }
};

TEST_CASE("any order of merges gives the same tree, and no leaf is lost at any limit", "[rev_tree]") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    History history(random);
    const RevTree first = history.merged(random, UINT64_MAX);
    const RevTree second = history.merged(random, UINT64_MAX);
    REQUIRE(describe(first) == describe(second));
    REQUIRE(first.winner() == second.leaves().front());

    const RevTree stemmed = history.merged(random, 1 + random() % 5);
    const auto keeps_all = [&](const RevTree& tree) {
      return std::all_of(history.childless.begin(), history.childless.end(),
                         [&](const RevId& rev) { return tree.is_leaf(rev); });
    };
    REQUIRE(keeps_all(first));
    REQUIRE(keeps_all(stemmed));
  }
}

TEST_CASE("very deep and very wide trees need no recursion", "[rev_tree]") {
  constexpr uint64_t depth = 200'000;
  std::vector<RevId> trunk;
  for (uint64_t generation = depth; generation > 0; --generation) trunk.emplace_back(generation, "t");
  RevTree tree;
  tree.merge({trunk, false, 1});
  for (size_t fork = 1; fork <= 20'000; ++fork) {
    const std::vector<RevId> branch = {RevId(trunk[fork].generation() + 1, "b"), trunk[fork]};
    tree.merge({branch, true, 1});
  }
  CHECK(tree.leaves_below(trunk.back()).size() == 20'001);
  tree.stem(1000);
  CHECK(tree.size() == 20'000 + 20'000 + 999);
  CHECK(tree.winner().id == trunk.front());
}

}  // namespace
}  // namespace coppice
