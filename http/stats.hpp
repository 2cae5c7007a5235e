#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <list>
#include <string>
#include <vector>

#include "http/request.hpp"
#include "http/status.hpp"

namespace coppice::http {

/// One loop's counts. Only that loop writes them, so counting takes no lock and shares no cache line.
struct alignas(64) RequestCounters {
  class Counter {
   public:
    void add(uint64_t amount = 1) { value_.store(get() + amount, std::memory_order_relaxed); }
    uint64_t get() const { return value_.load(std::memory_order_relaxed); }

   private:
    std::atomic<uint64_t> value_ = 0;
  };

  /// `elapsed` runs from the request's head to the reply's.
  void record(const Request& request, Status status, std::chrono::microseconds elapsed);

  Counter requests;
  Counter bulk_requests;
  Counter view_reads;
  Counter changes_requests;
  Counter connections_opened;
  Counter connections_closed;
  Counter total_microseconds;
  std::array<Counter, static_cast<size_t>(Method::other) + 1> methods;
  std::array<Counter, 600> statuses;
  /// Requests by how many binary digits their microseconds have.
  std::array<Counter, 65> durations;
};

/// The replications of one moment.
struct JobCounts {
  uint64_t running = 0;
  /// Waiting to try again after an error.
  uint64_t crashed = 0;
};

/// The server's figures since it started. Any thread may read them.
class Stats {
 public:
  /// Call it for each loop before any request is served.
  RequestCounters& add_counters() { return loops_.emplace_back(); }

  /// Any thread may call it, for each commit to a database.
  void count_write() { writes_.fetch_add(1, std::memory_order_relaxed); }

  uint64_t uptime_seconds() const;
  /// CouchDB's `_stats`. Flat, each figure's value stands in place of its description.
  enum class Detail { described, flat };
  Json json(Detail detail, JobCounts jobs) const;
  /// In Prometheus's text format.
  std::string prometheus(JobCounts jobs) const;

 private:
  struct Totals;
  Totals totals() const;

  std::chrono::steady_clock::time_point started_at_ = std::chrono::steady_clock::now();
  std::list<RequestCounters> loops_;
  std::atomic<uint64_t> writes_ = 0;
};

/// The memory that the process holds in RAM.
uint64_t resident_bytes();

}  // namespace coppice::http
