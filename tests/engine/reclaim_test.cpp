#include <atomic>
#include <catch2/catch.hpp>
#include <chrono>
#include <latch>
#include <thread>

#include "tests/engine/watched_store.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice {
namespace {

constexpr size_t write_buffer_bytes = size_t{128} << 10;

TEST_CASE("a store outlives a disk that fails while space is being reclaimed", "[store]") {
  using Call = WatchedEnv::Call;
  const bool log_fails = GENERATE(false, true);
  // Each batch fills the write buffer, which the next one has flushed. The larger is synced on another
  // thread.
  const size_t batch_rows = GENERATE(200, 1000);
  CAPTURE(log_fails, batch_rows);
  // The first table holds the log, and the second is the compaction's.
  constexpr int compacted_table = 2;
  std::atomic<bool> watching = false;
  std::atomic<bool> failing = false;
  std::atomic<int> tables = 0;
  std::latch compacting(1);
  WatchedEnv env([&](Call call, const std::string& name) {
    const bool new_table = call == Call::create && name.ends_with(".ldb");
    if (failing && (log_fails ? call == Call::sync && name.ends_with(".log") : new_table)) return false;
    if (watching && new_table && ++tables == compacted_table) {
      failing = true;
      compacting.count_down();
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
    return true;
  });
  const TempFolder folder;
  const auto store = open_leveldb_store(
      folder.path(), {.compress = false, .write_buffer_bytes = write_buffer_bytes, .file_system = &env});
  store->write(rows("old", 500));
  store->reclaim(KeyRange::with_prefix("old"));

  watching = true;
  std::jthread reclaimer([&] { store->reclaim(KeyRange::with_prefix("old")); });
  compacting.wait();
  size_t saved = 0;
  while (error_of([&] { store->write(rows(concat("new", saved, '-'), batch_rows)); }) == "no error") ++saved;
  reclaimer.join();

  failing = false;
  store->recover();
  store->write(rows("later", 1));
  CHECK(count_rows(*store, "old") == 500);
  for (size_t batch = 0; batch < saved; ++batch)
    CHECK(count_rows(*store, concat("new", batch, '-')) == batch_rows);
}

TEST_CASE("reclaiming a range of many pieces frees all that was erased, and keeps the rest", "[store]") {
  constexpr size_t count = 8000;
  const TempFolder folder;
  const auto store = open_leveldb_store(
      folder.path(), {.sync_writes = false, .compress = false, .write_buffer_bytes = write_buffer_bytes});
  // The last keys differ only beyond the length at which pieces are cut.
  const std::string prefix = GENERATE(std::string("gone"), "gone" + std::string(100, '.'));
  for (const std::string& each : {std::string("before"), prefix, std::string("later")})
    store->write(rows(each, each == prefix ? count : 10));
  const KeyRange gone = KeyRange::with_prefix("gone");
  store->reclaim(gone);
  REQUIRE(store->disk_size(gone) > count * value_bytes);

  store->erase_range(gone, [] { return true; });
  store->reclaim(gone);

  CHECK(store->disk_size(gone) < 10 * value_bytes);
  CHECK(count_rows(*store, "before") == 10);
  CHECK(count_rows(*store, "later") == 10);
}

}  // namespace
}  // namespace coppice
