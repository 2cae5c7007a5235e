#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/file.hpp"

namespace coppice::replication {

/// Sorts any number of records by key, in bounded memory and one temporary file. Records with equal keys stay
/// in the order in which they came.
class SortedRecords {
 public:
  struct Record {
    std::string key;
    std::string value;
  };

  /// A run of this size is sorted in memory. Reading back takes 64 KiB for each run.
  static constexpr size_t default_run_bytes = size_t{16} << 20;

  explicit SortedRecords(std::string spool_folder, size_t run_bytes = default_run_bytes);
  ~SortedRecords();

  /// Not after the first `peek`.
  void add(std::string key, std::string value);
  /// The lowest record that is left, or null. Valid until `pop`.
  const Record* peek();
  void pop();

 private:
  class Run;

  void sort_pending();
  void spill();
  /// Whether the first run's record comes after the second's.
  bool is_later(size_t first, size_t second) const;

  std::string spool_folder_;
  size_t run_bytes_;
  std::vector<Record> pending_;
  size_t pending_bytes_ = 0;
  /// Without runs, the records are given from `pending_`, up to here so far.
  size_t given_ = 0;
  bool is_reading_ = false;

  std::optional<File> file_;
  uint64_t file_size_ = 0;
  std::vector<Run> runs_;
  /// The runs that have records left.
  std::vector<size_t> heap_;
};

}  // namespace coppice::replication
