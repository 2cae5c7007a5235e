#include <catch2/catch.hpp>

#include "tests/disk/faulty_disk.hpp"
#include "tests/disk/workload.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/eventually.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice {

TEST_CASE("a full disk refuses writes, serves reads and views, and loses nothing once there is room",
          "[full]") {
  const Workload workload(GENERATE(1, 2));
  const bool restarts_while_full = GENERATE(false, true);
  CAPTURE(restarts_while_full);
  const TempFolder temp;
  FaultyDisk disk(temp.path());
  Workload::Site site{temp.path()};
  // The last step would bring the index up to date.
  for (const Workload::Step& step : std::span(workload.steps).first(workload.steps.size() - 1))
    step.perform(site);
  const Contents& contents = workload.steps.back().after;

  disk.set_hook([](FaultyDisk::Call call, const std::string& /*path*/) {
    return call == FaultyDisk::Call::write ? ENOSPC : 0;
  });
  if (restarts_while_full) site.folder.emplace(site.path, cramped_folder());
  const auto try_to_write = [&] { return error_of([&] { site.folder->create("more"); }); };
  for (int attempt = 0; attempt < 2; ++attempt) {
    CHECK(try_to_write() == "insufficient_storage");
    CHECK(first_difference(read_contents(*site.folder), contents) == "");
    CHECK(check_folder(*site.folder) == "");
  }

  disk.set_hook(nullptr);
  REQUIRE(eventually([&] { return try_to_write() == "no error"; }));
  site.folder->open("main").put({.id = "afterwards"});
  CHECK(check_folder(*site.folder) == "");
  const Contents expected = read_contents(*site.folder);
  CHECK(expected.size() == contents.size() + 2);
  site.folder.emplace(site.path, cramped_folder());
  CHECK(first_difference(read_contents(*site.folder), expected) == "");
  CHECK(check_folder(*site.folder) == "");
}

TEST_CASE("a compaction can be the first write once a full disk has room again", "[full]") {
  const TempFolder temp;
  FaultyDisk disk(temp.path());
  Folder folder(temp.path());
  folder.create("main");
  DocumentStore& store = folder.open("main").store();
  const RevId first = store.write({{.id = "a"}}, WriteMode::edit).front().rev;
  store.write({{.id = "a", .revs = {first}}}, WriteMode::edit);

  disk.set_hook([](FaultyDisk::Call call, const std::string& /*path*/) {
    return call == FaultyDisk::Call::write ? ENOSPC : 0;
  });
  REQUIRE(error_of([&] { store.compact(); }) == "insufficient_storage");
  disk.set_hook(nullptr);
  REQUIRE(eventually([&] { return error_of([&] { store.compact(); }) == "no error"; }));
  CHECK(store.state().body_count == 1);
}

}  // namespace coppice
