#pragma once

#include <algorithm>
#include <catch2/catch.hpp>
#include <map>
#include <random>

#include "engine/blob_store.hpp"
#include "engine/committer.hpp"
#include "engine/keys.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/text.hpp"

// What every Store and BlobStore promises. Each test is given empty ones.
namespace coppice::store_contract {

using Rows = std::vector<std::pair<std::string, std::string>>;

/// Short enough for Catch2 to print.
inline std::pair<std::string, std::string> summary(std::string_view key, std::string_view value) {
  return {to_hex(key), concat(value.size(), ':', std::hash<std::string_view>()(value))};
}

inline Rows scan(const Snapshot& snapshot, const KeyRange& range, Direction direction,
                 size_t limit = SIZE_MAX) {
  Rows rows;
  snapshot.scan(range, direction, [&](std::string_view key, std::string_view value) {
    rows.push_back(summary(key, value));
    return rows.size() < limit;
  });
  return rows;
}

/// Random batches beside a std::map, with keys that share rows, hold NULs, and start one another.
class Model {
 public:
  explicit Model(Store& store) : store_(store) {}

  void write() {
    WriteBatch batch;
    for (size_t count = pick({1, 3, 60, 400}); count > 0; --count) {
      const std::string key = any_key();
      if (random_() % 4 == 0) {
        batch.erase(key);
        rows_.erase(key);
      } else {
        const size_t size = random_() % 20 == 0 ? pick({4096, 4097, 70'000}) : pick({0, 1, 50});
        batch.put(key, rows_[key] = std::string(size, static_cast<char>(random_())));
      }
    }
    store_.write(batch);
  }

  void check_gets(const Snapshot& snapshot) {
    std::vector<std::string> keys(pick({1, 2, 200}));
    std::generate(keys.begin(), keys.end(), [&] { return any_key(); });
    Rows expected(keys.size());
    Rows found(keys.size());
    for (size_t index = 0; index < keys.size(); ++index) {
      if (rows_.contains(keys[index])) expected[index] = summary(keys[index], rows_[keys[index]]);
    }
    snapshot.get_many(
        keys, [&](size_t index, std::string_view value) { found[index] = summary(keys[index], value); });
    REQUIRE(found == expected);
  }

  void check_scan(const Snapshot& snapshot) {
    const KeyRange range{random_() % 2 == 0 ? any_key() : key_after(any_key()), any_key()};
    const Direction direction = pick({Direction::ascending, Direction::descending});
    const auto limit = pick<size_t>({1, 70, SIZE_MAX});
    Rows expected;
    for (const auto& [key, value] : rows_) {
      if (key >= range.begin && key < range.end) expected.push_back(summary(key, value));
    }
    if (direction == Direction::descending) std::reverse(expected.begin(), expected.end());
    expected.resize(std::min(expected.size(), limit));
    REQUIRE(scan(snapshot, range, direction, limit) == expected);
  }

 private:
  template <class Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[random_() % values.size()];
  }

  std::string any_key() {
    const auto space = pick<uint64_t>({1, 255, 256});
    if (random_() % 2 == 0) return make_key(space, pick({KeyKind::change, KeyKind::body}), random_() % 300);
    std::string name(random_() % 4, '\0');
    std::generate(name.begin(), name.end(), [&] { return pick({'\0', '\x01', 'a', 'b', '\x80', '\xFF'}); });
    return make_key(space, KeyKind::document, name);
  }

  Store& store_;
  std::mt19937_64 random_{1};
  std::map<std::string, std::string> rows_;
};

inline void behaves_as_a_sorted_map(Store& store) {
  Model model(store);
  for (int round = 0; round < 30; ++round) {
    CAPTURE(round);
    model.write();
    const std::shared_ptr<const Snapshot> snapshot = store.snapshot();
    model.check_gets(*snapshot);
    for (int scans = 0; scans < 4; ++scans) model.check_scan(*snapshot);
  }
}

inline void keeps_snapshots_still(Store& store) {
  const KeyRange all = KeyRange::with_prefix(space_prefix(1));
  WriteBatch batch;
  for (uint64_t number = 1; number <= 3000; ++number) batch.put(make_key(1, KeyKind::local, number), "old");
  store.write(batch);
  const std::shared_ptr<const Snapshot> before = store.snapshot();

  CHECK(store.erase_range(all, [] { return true; }));

  CHECK(scan(*store.snapshot(), all, Direction::ascending).empty());
  CHECK(scan(*before, all, Direction::descending).size() == 3000);
}

/// MongoDB's rows and replies end at 16 MB.
inline void holds_large_values(Store& store) {
  std::vector<std::string> keys = {make_key(1, KeyKind::body, 1)};
  std::string huge;
  huge.resize(17'000'000, 'x');
  for (size_t at = 0; at < huge.size(); at += 4099) huge[at] = static_cast<char>(at);
  WriteBatch batch;
  batch.put(keys[0], huge);
  Rows expected;
  for (uint64_t number = 1; number <= 400; ++number) {
    batch.put(keys.emplace_back(make_key(1, KeyKind::blob, number)), huge.substr(number, 60'000));
    expected.push_back(summary(keys.back(), huge.substr(number, 60'000)));
  }
  expected.push_back(summary(keys[0], huge));
  store.write(batch);

  CHECK(scan(*store.snapshot(), KeyRange::with_prefix(space_prefix(1)), Direction::ascending) == expected);
  Rows found;
  store.snapshot()->get_many(
      keys, [&](size_t index, std::string_view value) { found.push_back(summary(keys[index], value)); });
  std::sort(found.begin(), found.end());
  CHECK(found == expected);

  std::reverse(huge.begin(), huge.end());
  batch.truncate(0);
  batch.put(keys[0], huge);
  store.write(batch);
  std::string value;
  CHECK((store.snapshot()->get(keys[0], value) && value == huge));
}

inline void leaves_no_trace_of_a_job_that_throws(Store& store) {
  Committer committer(store);
  const std::string key = make_key(1, KeyKind::setting, "a");
  committer.run([&](Transaction& transaction) { transaction.put(key, "kept"); });
  CHECK_THROWS(committer.run([&](Transaction& transaction) {
    std::string value;
    transaction.get_and_lock(key, value);
    transaction.put(key, "dropped");
    throw bad_request("No.");
  }));
  std::string value;
  CHECK(store.snapshot()->get(key, value));
  CHECK(value == "kept");
}

inline void holds_blobs(BlobStore& blobs) {
  std::string bytes(2'500'000, '\0');
  std::generate(bytes.begin(), bytes.end(), std::minstd_rand(1));
  const std::string name = digest(DigestKind::sha256, bytes);
  for (const uint64_t space : {1, 2}) {
    const std::unique_ptr<StagedBlob> staged = blobs.stage(*memory_content(bytes));
    const BlobStore::Publication publication{name, staged.get()};
    blobs.publish(space, {&publication, 1});
  }
  blobs.remove_all(1);

  CHECK_THROWS(blobs.open(1, name, bytes.size())->read_all());
  const ContentPtr content = blobs.open(2, name, bytes.size());
  CHECK((content->read_all() == bytes));
  std::string part;
  content->read(1'000'000, 1'200'000, part);
  CHECK((part == bytes.substr(1'000'000, 1'200'000)));
}

inline void check(Store& store, BlobStore& blobs) {
  SECTION("it behaves as a sorted map") { behaves_as_a_sorted_map(store); }
  SECTION("a snapshot stays as it was") { keeps_snapshots_still(store); }
  SECTION("values may be of any size") { holds_large_values(store); }
  SECTION("a job that throws leaves no trace") { leaves_no_trace_of_a_job_that_throws(store); }
  SECTION("blobs belong to their space") { holds_blobs(blobs); }
}

}  // namespace coppice::store_contract
