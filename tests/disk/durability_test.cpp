#include <atomic>
#include <catch2/catch.hpp>
#include <filesystem>
#include <latch>

#include "engine/engine.hpp"
#include "support/file.hpp"
#include "tests/disk/faulty_disk.hpp"
#include "tests/engine/fixtures.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/eventually.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice {
namespace {

using Call = FaultyDisk::Call;

Document numbered(int number) {
  return {.id = concat(number), .body = concat(R"({"text":")", std::string(3000, 'x'), R"("})")};
}

size_t count_whole_documents(const std::string& folder) {
  Engine engine(folder);
  const DocumentReader reader = engine.find("db")->read();
  const size_t count = reader.load_winners(reader.changes(0, SIZE_MAX)).size();
  REQUIRE(reader.list({}, SIZE_MAX).size() == count);
  REQUIRE(reader.state().doc_count == count);
  return count;
}

std::string error_on_opening(const std::string& folder) {
  return error_of([&] { const Engine engine(folder); });
}

TEST_CASE("writers that wait share one sync, and one that fails takes no other with it", "[durability]") {
  constexpr int writers = 100;
  std::latch held(1);
  std::latch queued(1);
  std::latch finished(writers);
  std::atomic<int> failures = 0;
  std::atomic<int> syncs = 0;
  const TempFolder folder;
  FaultyDisk disk(folder.path());
  Engine engine(folder.path());
  const auto db = engine.create("db");
  db->write_async({{.id = "first"}}, WriteMode::edit, [&](auto&&...) {
    held.count_down();
    queued.wait();
  });
  held.wait();

  disk.set_hook([&](Call call, const std::string& /*path*/) {
    syncs += call == Call::sync ? 1 : 0;
    return 0;
  });
  for (int writer = 0; writer < writers; ++writer) {
    std::vector<Document> documents = {{.id = concat(writer)}};
    if (writer == writers / 2) documents.push_back({.id = "bad", .attachments = {{.name = "stub"}}});
    db->write_async(documents, WriteMode::edit, [&](auto&& /*results*/, const std::optional<Error>& error) {
      failures += error ? 1 : 0;
      finished.count_down();
    });
  }
  queued.count_down();
  finished.wait();
  CHECK(syncs == 1);
  CHECK(failures == 1);
  CHECK(db->read().changes(0, SIZE_MAX).size() == writers);
  CHECK(db->state().update_seq == writers);
}

TEST_CASE("a failed write that comes to light is published when it is repeated", "[durability]") {
  const TempFolder folder;
  FaultyDisk disk(folder.path());
  Engine engine(folder.path());
  const auto db = engine.create("db");
  const auto try_to_write = [&] {
    return error_of([&] { replicate(*db, {.id = "a", .revs = revs("1-a")}); });
  };
  disk.set_hook([](Call call, const std::string& /*path*/) { return call == Call::sync ? EIO : 0; });
  CHECK(try_to_write() == "io_error");
  disk.set_hook(nullptr);
  REQUIRE(eventually([&] { return try_to_write() == "no error"; }));
  CHECK(db->state().doc_count == 1);
}

TEST_CASE("damage is reported on opening, and the files are left alone", "[durability]") {
  const TempFolder folder;
  {
    Engine engine(folder.path());
    const auto db = engine.create("db");
    for (int number = 0; number < 20; ++number) save(*db, numbered(number));
  }
  const std::string store = folder.path() + "/documents";

  SECTION("a flipped bit in the log") {
    for (const auto& entry : std::filesystem::directory_iterator(store)) {
      if (entry.path().extension() != ".log") continue;
      std::string bytes = read_file(entry.path());
      bytes[bytes.size() / 3] ^= 1;
      replace_file_durably(entry.path(), bytes);
      break;
    }
    CHECK(error_on_opening(folder.path()) == "corruption");
    CHECK(error_on_opening(folder.path()) == "corruption");
  }
  SECTION("a lost CURRENT file") {
    std::filesystem::rename(store + "/CURRENT", folder.path() + "/CURRENT");
    CHECK(error_on_opening(folder.path()) == "corruption");
    std::filesystem::rename(folder.path() + "/CURRENT", store + "/CURRENT");
    CHECK(count_whole_documents(folder.path()) == 20);
  }
}

TEST_CASE("a scan gives no row from past a damaged block", "[durability]") {
  const TempFolder folder;
  constexpr int first = 1000;
  {
    WriteBatch batch;
    for (int number = first; number < 2 * first; ++number) batch.put(concat(number), std::string(500, 'x'));
    open_leveldb_store(folder.path(), {.compress = false})->write(batch);
  }
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    if (entry.path().extension() != ".ldb") continue;
    std::string bytes = read_file(entry.path());
    bytes[bytes.size() / 2] ^= 1;
    replace_file_durably(entry.path(), bytes);
    break;
  }
  const auto store = open_leveldb_store(folder.path(), {});
  int next = first;
  bool has_gap = false;
  const auto visit = [&](std::string_view key, std::string_view /*value*/) {
    has_gap |= key != concat(next++);
    return true;
  };
  CHECK(error_of([&] { store->snapshot()->scan({"0", "9"}, Direction::ascending, visit); }) == "corruption");
  CHECK_FALSE(has_gap);
}

TEST_CASE("a folder in use names its holder, however its path is spelled", "[engine]") {
  const TempFolder folder;
  Engine engine(folder.path() + "/data");
  engine.describe_holder("the server at http://127.0.0.1:1");
  CHECK_THROWS_WITH(Engine(folder.path() + "/./data/"),
                    Catch::Contains("in use by the server at http://127.0.0.1:1"));
}

TEST_CASE("a folder keeps its uuid, and a newer or foreign one is refused", "[engine]") {
  const TempFolder folder;
  const std::string uuid = Engine(folder.path()).uuid();
  CHECK(Engine(folder.path()).uuid() == uuid);

  replace_file_durably(folder.path() + "/coppice.json", R"({"format":2})");
  CHECK(error_on_opening(folder.path()) == "unsupported_format");
  std::filesystem::remove(folder.path() + "/coppice.json");
  CHECK(error_on_opening(folder.path()) == "unsupported_format");
}

#ifdef __linux__
TEST_CASE("many databases cost no more descriptors than one", "[engine]") {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const TempFolder folder;
  Engine engine(folder.path());
  save(*engine.create("first"), {.id = "a"});
  const auto with_one = descriptors();
  for (int number = 0; number < 300; ++number) save(*engine.create(concat("db", number)), {.id = "a"});
  CHECK(descriptors() == with_one);
}
#endif

}  // namespace
}  // namespace coppice
