#pragma once

#include <memory>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/file.hpp"

// An external sort. Rows arrive in no order, so merging each memory-full into the trees would rewrite every
// page each time. Instead each is sorted and set aside in a file, and all are merged in one pass.
namespace coppice {

/// An empty value erases the key, unless another edit sets it.
struct TreeEdit {
  std::string_view key;
  std::string_view value;
};

/// One sorted run of edits.
class EditRun {
 public:
  virtual ~EditRun() = default;
  /// False at the end. `edit` is valid until the next call.
  virtual bool next(TreeEdit& edit) = 0;
};

/// Gathers the edits of several trees, for one thread.
class EditSorter {
 public:
  /// Past `memory_limit` bytes, it uses a file in `spool_folder`.
  EditSorter(size_t tree_count, size_t memory_limit, std::string spool_folder);

  /// Copies the edit.
  void add(size_t tree, TreeEdit edit);
  /// What all the edits so far would take in memory.
  uint64_t total_bytes() const { return total_bytes_; }

  /// Call it after the last `add`, and before `runs`.
  void sort();
  /// They must not outlive the sorter.
  std::vector<std::unique_ptr<EditRun>> runs(size_t tree) const;

 private:
  struct Block {
    uint64_t offset;
    size_t size;
  };
  struct Edits {
    std::vector<TreeEdit> in_memory;
    std::vector<std::vector<Block>> runs_in_file;
  };
  class FileRun;

  void spill();
  std::vector<Block> write_run(const std::vector<TreeEdit>& edits);

  size_t memory_limit_;
  std::string spool_folder_;
  std::vector<Edits> trees_;
  std::pmr::monotonic_buffer_resource memory_;
  size_t memory_bytes_ = 0;
  uint64_t total_bytes_ = 0;

  std::optional<TemporaryPath> path_;
  std::optional<File> file_;
  uint64_t file_size_ = 0;
};

/// The edits of many runs, in the order of their keys.
class SortedEdits {
 public:
  void add(std::vector<std::unique_ptr<EditRun>> runs);

  bool empty() const { return heads_.empty(); }
  /// Valid until `pop`.
  const TreeEdit& front() const { return heads_.front().edit; }
  void pop();

 private:
  struct Head {
    TreeEdit edit;
    std::unique_ptr<EditRun> run;

    /// Reversed, because a standard heap has its greatest first.
    bool operator<(const Head& other) const { return edit.key > other.edit.key; }
  };

  std::vector<Head> heads_;
};

}  // namespace coppice
