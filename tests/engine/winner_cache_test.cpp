#include "engine/winner_cache.hpp"

#include <atomic>
#include <catch2/catch.hpp>
#include <thread>

#include "engine/engine.hpp"
#include "tests/engine/fixtures.hpp"
#include "tests/helpers/errors.hpp"

namespace coppice {
namespace {

/// A cache in front of one value.
struct Cached {
  /// `meanwhile` runs after the snapshot was taken.
  std::string read(const std::function<void()>& meanwhile = [] {}) {
    return cache
        .find(1, "a",
              [&] {
                ++loads;
                const Document seen{.id = "a", .body = stored};
                meanwhile();
                return std::optional(seen);
              })
        ->body;
  }
  void begin_change() { cache.begin_changes(std::vector{WinnerCache::key_of(1, "a")}); }

  WinnerCache cache{1 << 20};
  std::string stored = "old";
  int loads = 0;
};

TEST_CASE("the cache keeps nothing that a commit may have replaced", "[winner_cache]") {
  Cached value;
  SECTION("read before the commit began, and offered after it ended") {
    value.read([&] {
      value.begin_change();
      value.stored = "new";
      value.cache.end_changes();
    });
  }
  SECTION("read during a commit that seemed to fail") {
    value.read();
    value.begin_change();
    CHECK(value.read() == "old");
    value.stored = "new";
    CHECK(value.read() == "new");
    value.cache.end_changes();
  }
  CHECK(value.read() == "new");
  const int loads = value.loads;
  CHECK(value.read() == "new");
  CHECK(value.loads == loads);
}

TEST_CASE("the cache stays within its size, and keeps what is in use", "[winner_cache]") {
  Cached value;
  int loads = 0;
  for (int round = 0; round < 2; ++round) {
    for (int number = 0; number < 3000; ++number) {
      const Document document{.id = concat(number), .body = std::string(1000, 'x')};
      value.cache.find(1, document.id, [&] { return ++loads, std::optional(document); });
      value.read();
    }
  }
  CHECK(loads == 6000);
  CHECK(value.loads == 1);
}

TEST_CASE("a cached winner is never older than a snapshot or an acknowledgement", "[winner_cache]") {
  Engine engine("", {.in_memory = true});
  const auto db = engine.create("db");
  const auto other = engine.create("other");
  RevId rev = save(*db, {.id = "a"});
  std::atomic<uint64_t> acknowledged = 1;
  std::atomic<int> stale = 0;
  {
    std::vector<std::jthread> readers;
    for (int reader = 0; reader < 3; ++reader) {
      readers.emplace_back([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          const uint64_t known = std::max(acknowledged.load(), db->read().winner("a")->rev().generation());
          if (db->winner("a")->rev().generation() < known) ++stale;
        }
      });
    }
    while (rev.generation() < 500) {
      rev = save(*db, {.id = "a", .revs = {rev}});
      acknowledged = rev.generation();
      if (db->winner("a")->rev() != rev) ++stale;
    }
  }
  CHECK(stale == 0);
  CHECK_FALSE(other->winner("a"));

  replicate(*db, {.id = "a", .revs = revs("900-z")});
  CHECK(db->winner("a")->rev().str() == "900-z");
  db->purge({{"a", revs("900-z")}});
  CHECK(db->winner("a")->rev() == rev);
  engine.remove("db");
  CHECK(error_of([&] { db->winner("a"); }) == "not_found");
}

}  // namespace
}  // namespace coppice
