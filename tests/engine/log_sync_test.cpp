#include <atomic>
#include <catch2/catch.hpp>
#include <chrono>
#include <latch>
#include <thread>

#include "engine/leveldb_env.hpp"
#include "tests/engine/watched_store.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice {
namespace {

/// Ample for LevelDB to take in a batch, or to start a new log, while a sync is held up.
constexpr auto long_enough = std::chrono::milliseconds(100);

/// A store whose next sync of its log, once `hold` is set, waits for `released` and then may fail.
struct HeldStore {
  explicit HeldStore(bool fails) : sync_fails(fails) { store->write(rows("old", 3)); }

  bool before(WatchedEnv::Call call, const std::string& name) {
    if (call != WatchedEnv::Call::sync || !name.ends_with(".log") || !hold.exchange(false)) return true;
    syncing_thread = std::this_thread::get_id();
    held.count_down();
    released.wait();
    return !sync_fails;
  }

  const bool sync_fails;
  std::atomic<bool> hold = false;
  std::thread::id syncing_thread;
  std::latch held{1};
  std::latch released{1};
  WatchedEnv env{[this](WatchedEnv::Call call, const std::string& name) { return before(call, name); }};
  const TempFolder folder;
  const std::unique_ptr<Store> store = open_leveldb_store(folder.path(), {.file_system = &env});
};

TEST_CASE("a batch is neither shown nor acknowledged until its sync has succeeded", "[store]") {
  const size_t count = GENERATE(10, 2000);
  const bool sync_fails = GENERATE(false, true);
  const bool log_is_replaced = GENERATE(false, true);
  CAPTURE(count, sync_fails, log_is_replaced);
  HeldStore site(sync_fails);
  Store& store = *site.store;

  site.hold = true;
  std::atomic<bool> answered = false;
  std::string outcome;
  std::jthread writer([&] {
    outcome = error_of([&] { store.write(rows("new", count)); });
    answered = true;
  });
  site.held.wait();
  CHECK((site.syncing_thread == writer.get_id()) == (count == 10));
  std::this_thread::sleep_for(long_enough);
  CHECK(count_rows(store, "new") == 0);
  CHECK(count_rows(store, "old") == 3);
  std::jthread reclaimer([&] {
    if (log_is_replaced) error_of([&] { store.reclaim(KeyRange::with_prefix("old")); });
  });
  std::this_thread::sleep_for(long_enough);
  CHECK_FALSE(answered);
  site.released.count_down();
  writer.join();
  reclaimer.join();

  CHECK(outcome == (sync_fails ? "io_error" : "no error"));
  CHECK(count_rows(store, "new") == (sync_fails ? 0 : count));
  CHECK(error_of([&] { store.write(rows("later", 1)); }) == outcome);

  store.recover();
  store.write(rows("last", count));
  CHECK(count_rows(store, "last") == count);
  CHECK(count_rows(store, "old") == 3);
  CHECK(count_rows(store, "new") % count == 0);
}

TEST_CASE("a store whose large write failed is not reopened under a reader", "[store]") {
  HeldStore site(true);
  site.hold = true;
  site.released.count_down();
  REQUIRE(error_of([&] { site.store->write(rows("new", 2000)); }) == "io_error");

  const std::shared_ptr<const Snapshot> reader = site.store->snapshot();
  CHECK(error_of([&] { site.store->recover(); }) == "io_error");
  std::string value;
  CHECK(reader->get("old0", value));
  CHECK(count_rows(*site.store, "new") == 0);
}

TEST_CASE("nothing is added to a manifest after a failure, which may have torn its last record", "[store]") {
  bool is_failing = false;
  WatchedEnv disk([&](WatchedEnv::Call /*call*/, const std::string& /*name*/) { return !is_failing; });
  const TempFolder folder;
  LevelDbEnv env(&disk, folder.path(), {});
  const std::string path = folder.path() + "/MANIFEST-000002";
  leveldb::WritableFile* opened = nullptr;
  const bool is_open = env.NewWritableFile(path, &opened).ok();
  const std::unique_ptr<leveldb::WritableFile> manifest(opened);
  REQUIRE(is_open);
  REQUIRE(manifest->Append("first").ok());
  is_failing = true;
  REQUIRE_FALSE(manifest->Sync().ok());

  is_failing = false;
  CHECK_FALSE(manifest->Append("second").ok());
  CHECK_FALSE(manifest->Sync().ok());
  CHECK(manifest->Close().ok());
  std::string bytes;
  CHECK(leveldb::ReadFileToString(&disk, path, &bytes).ok());
  CHECK(bytes == "first");
}

}  // namespace
}  // namespace coppice
