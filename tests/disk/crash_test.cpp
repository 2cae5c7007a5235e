// A workload meets a power cut, or a failure, at each system call that changes the disk.
#include <atomic>
#include <catch2/catch.hpp>

#include "tests/disk/faulty_disk.hpp"
#include "tests/disk/workload.hpp"
#include "tests/helpers/errors.hpp"
#include "tests/helpers/eventually.hpp"
#include "tests/helpers/seeds.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice {
namespace {

using Loss = FaultyDisk::Loss;

constexpr std::string_view call_names[] = {"create", "write", "sync", "rename", "link", "remove", "make"};

std::string describe(FaultyDisk::Call call, const std::string& path) {
  return concat(call_names[static_cast<size_t>(call)], ' ', path);
}

/// It must open by itself, hold one of two things whole, pass its check and take a write.
void require_recovery(const FolderImage& image, const Contents& acknowledged, const Contents& attempted) {
  const TempFolder copy;
  write_image(image, copy.path());
  Folder folder(copy.path() + "/data", cramped_folder());
  if (const Contents found = read_contents(folder); found != attempted)
    REQUIRE(first_difference(found, acknowledged) == "");
  REQUIRE(check_folder(folder) == "");
  folder.open_or_create("main").put({.id = "afterwards"});
}

struct CrashPoint {
  size_t step;
  std::string call;
  FolderImage image;
};

std::vector<CrashPoint> cut_power_everywhere(const Workload& workload, uint64_t seed) {
  std::vector<CrashPoint> points;
  std::atomic<size_t> step = 0;
  std::mt19937_64 random(seed);
  const TempFolder temp;
  FaultyDisk disk(temp.path());
  disk.set_hook([&](FaultyDisk::Call call, const std::string& path) {
    const Loss loss = random() % 3 > 0 ? Loss::some : random() % 3 > 0 ? Loss::all : Loss::none;
    points.push_back({step, describe(call, path), disk.cut_power(loss, random)});
    return 0;
  });
  Workload::Site site{temp.path() + "/data"};
  for (size_t next = 0; next < workload.steps.size(); ++next) {
    step = next;
    workload.steps[next].perform(site);
  }
  disk.set_hook(nullptr);
  return points;
}

/// False if the workload makes fewer calls than that.
bool fail_call(const Workload& workload, size_t number) {
  // What a failure leaves undone may show only when the next steps build on it.
  constexpr size_t steps_afterwards = 3;
  size_t calls = 0;
  std::string failed_call;
  std::atomic<bool> has_failed = false;
  std::mt19937_64 random(number);
  const TempFolder temp;
  FaultyDisk disk(temp.path());
  disk.set_hook([&](FaultyDisk::Call call, const std::string& path) {
    if (calls++ != number) return 0;
    failed_call = describe(call, path);
    has_failed = true;
    return random() % 2 == 0 ? EIO : ENOSPC;
  });
  Workload::Site site{temp.path() + "/data"};
  size_t steps_left = steps_afterwards;
  for (const Workload::Step& step : workload.steps) {
    std::string error;
    const bool succeeded =
        eventually([&] { return (error = error_of([&] { step.perform(site); })) == "no error"; });
    if (!has_failed) continue;
    CAPTURE(step.name, failed_call, error);
    REQUIRE(succeeded);
    REQUIRE(first_difference(read_contents(*site.folder), step.after) == "");
    if (--steps_left > 0 && &step != &workload.steps.back()) continue;
    REQUIRE(check_folder(*site.folder) == "");
    std::mt19937_64 unused;
    require_recovery(disk.cut_power(Loss::all, unused), step.after, step.after);
    return true;
  }
  return false;
}

}  // namespace

TEST_CASE("every acknowledged write survives a power cut at any point", "[power_cuts]") {
  const Seeds seeds(1);
  size_t count = 0;
  for (uint64_t seed = seeds.first; seed < seeds.end(); ++seed) {
    const Workload workload(seed);
    for (const CrashPoint& point : cut_power_everywhere(workload, seed)) {
      const Workload::Step& step = workload.steps[point.step];
      CAPTURE(seed, point.step, step.name, point.call);
      REQUIRE_NOTHROW(require_recovery(point.image, step.before, step.after));
      ++count;
    }
  }
  WARN(count << " power cuts");
  CHECK(count >= 200 * seeds.count);
}

TEST_CASE("a new folder opens after a power cut that would keep its first log alone", "[first_start]") {
  constexpr uint64_t seed = 7;
  const Workload workload(seed);
  const Workload::Step& start = workload.steps.front();
  for (const CrashPoint& point : cut_power_everywhere(workload, seed)) {
    if (point.step == 0) REQUIRE_NOTHROW(require_recovery(point.image, start.before, start.after));
  }
}

TEST_CASE("a call that fails loses nothing, and writing goes on without a restart", "[failed_calls]") {
  // Each costs a whole run, so a seed takes its share of the calls.
  constexpr size_t stride = 5;
  const Seeds seeds(2);
  size_t count = 0;
  for (uint64_t seed = seeds.first; seed < seeds.end(); ++seed) {
    const Workload workload(seed);
    for (size_t number = seed % stride;; number += stride, ++count) {
      CAPTURE(seed, number);
      if (!fail_call(workload, number)) break;
    }
  }
  WARN(count << " failed calls");
  CHECK(count >= 200 / stride * seeds.count);
}

}  // namespace coppice
