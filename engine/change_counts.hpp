#pragma once

#include <chrono>
#include <mutex>
#include <span>
#include <vector>

#include "engine/document_reader.hpp"

namespace coppice {

/// Counts a database's change rows after a sequence without a scan each time. From the first time that a long
/// count is asked for, it keeps a bit in memory for each sequence that has no row. Any thread may call any
/// method.
class ChangeCounts {
 public:
  /// `read` makes a new reader, and `state` is the published one.
  uint64_t count_after(Sequence sequence, const DatabaseState& state, FunctionRef<DocumentReader()> read);
  /// Called after each commit of this process.
  void vacate(std::span<const Sequence> sequences);

 private:
  void build(const DatabaseState& state, FunctionRef<DocumentReader()> read);

  std::mutex build_mutex_;
  std::chrono::steady_clock::time_point next_build_;

  std::mutex mutex_;
  bool following_ = false;
  std::vector<uint64_t> vacant_;
  uint64_t vacant_count_ = 0;
};

}  // namespace coppice
