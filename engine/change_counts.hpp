#pragma once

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
  /// `read` makes a new reader, and `latest` is the published update_seq.
  uint64_t count_after(Sequence sequence, Sequence latest, FunctionRef<DocumentReader()> read);
  /// Called after each commit.
  void vacate(std::span<const Sequence> sequences);

 private:
  void build(FunctionRef<DocumentReader()> read);

  std::mutex build_mutex_;
  bool built_ = false;

  std::mutex mutex_;
  bool following_ = false;
  std::vector<uint64_t> vacant_;
};

}  // namespace coppice
