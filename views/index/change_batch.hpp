#pragma once

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "support/thread_pool.hpp"
#include "views/index/mapped_rows.hpp"

namespace coppice {

/// Maps a run of a database's changes, on several threads that each take the next few in turn.
class ChangeBatch : public std::enable_shared_from_this<ChangeBatch> {
 public:
  /// Asked before each turn, by one thread at a time, with the sequence reached and the bytes mapped. False
  /// ends the batch, and throwing fails it.
  using KeepGoing = FunctionRef<bool(Sequence reached, uint64_t bytes)>;

  /// The arguments are used only until `run` returns.
  ChangeBatch(const DocumentReader& reader, const MappingSetup& setup, Sequence after, KeepGoing keep_going);

  /// Works on this thread, and on up to `helper_count` of `helpers` as they become free. Throws what a row
  /// source throws.
  void run(ThreadPool& helpers, size_t helper_count);

  /// Sorted. There is at least one.
  std::vector<MappedRows*> parts() const;
  /// Moves `state` on past the changes that were mapped.
  void advance(IndexState& state) const;

 private:
  void work();
  void map_chunks(MappedRows& rows);
  std::vector<DocumentHead> next_chunk(uint64_t bytes_added);

  const DocumentReader& reader_;
  const MappingSetup setup_;
  KeepGoing keep_going_;
  size_t threads_ = 1;

  std::mutex mutex_;
  std::condition_variable all_idle_;
  Sequence reached_;
  uint64_t bytes_ = 0;
  size_t working_ = 0;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::vector<std::unique_ptr<MappedRows>> parts_;
};

}  // namespace coppice
