#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "bench/embedded/measure.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

double status_field(const std::string& path, const std::string& name) {
  std::ifstream status(path + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(name + ':')) return std::stod(line.substr(name.size() + 1));
  }
  throw std::runtime_error(path + " has no " + name);
}

double megabytes(const std::string& name) { return status_field("/proc/self", name) * 1024 / 1e6; }

/// How often the threads other than the main one have gone to sleep.
double library_sleeps() {
  double count = -status_field("/proc/thread-self", "voluntary_ctxt_switches");
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task"))
    count += status_field(task.path(), "voluntary_ctxt_switches");
  return count;
}

}  // namespace

void measure_idling(const std::string& folder) {
  const double before = megabytes("VmRSS");
  coppice_db* db = nullptr;
  const auto open = [&] { db = call(coppice_open, folder.c_str(), "bench", R"({"create":false})"); };
  report("first_open_ms", 1000 * seconds(open));
  call(coppice_watch_changes, db, nullptr, coppice_listener{[](void*, const char*) {}});
  coppice_free(call(coppice_put, db, "{}"));
  // The indexes follow a write after half a second.
  std::this_thread::sleep_for(1500ms);
  const double sleeps = library_sleeps();
  std::this_thread::sleep_for(2s);
  report("wake_ups", library_sleeps() - sleeps);
  report("idle_added_mb", megabytes("VmRSS") - before);
  report("idle_process_mb", megabytes("VmRSS"));

  std::vector<double> times;
  while (times.size() < 11) {
    coppice_close(db);
    times.push_back(1000 * seconds(open));
  }
  coppice_close(db);
  std::sort(times.begin(), times.end());
  report("open_ms", times[times.size() / 2]);
}

void measure_pull(const std::string& folder, const std::string& options) {
  coppice_db* const db = call(coppice_open, folder.c_str(), "bench", R"({"small_device":true})");
  report("pull_seconds", seconds([&] {
           call(coppice_sync_wait, call(coppice_sync_start, db, options.c_str(), coppice_listener{}), -1);
         }));
  char* const info = call(coppice_info, db);
  constexpr std::string_view count = R"("doc_count":)";
  report("pulled", std::stod(std::strstr(info, count.data()) + count.size()));
  coppice_free(info);
  coppice_close(db);
  report("pull_peak_mb", megabytes("VmHWM"));
}

}  // namespace bench
