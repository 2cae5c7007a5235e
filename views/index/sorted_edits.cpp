#include "views/index/sorted_edits.hpp"

#include <algorithm>
#include <span>

#include "support/bytes.hpp"
#include "views/index/tuning.hpp"

namespace coppice {
namespace {

class MemoryRun final : public EditRun {
 public:
  explicit MemoryRun(std::span<const TreeEdit> edits) : rest_(edits) {}

  bool next(TreeEdit& edit) override {
    if (rest_.empty()) return false;
    edit = rest_.front();
    rest_ = rest_.subspan(1);
    // The bytes lie in the order of arrival, so each edit would otherwise wait for memory.
    if (rest_.size() > 4) __builtin_prefetch(rest_[4].key.data());
    return true;
  }

 private:
  std::span<const TreeEdit> rest_;
};

}  // namespace

class EditSorter::FileRun final : public EditRun {
 public:
  FileRun(const File& file, std::span<const Block> blocks) : file_(file), blocks_(blocks) {}

  bool next(TreeEdit& edit) override {
    if (reader_.empty()) {
      if (blocks_.empty()) return false;
      buffer_.clear();
      file_.read(blocks_.front().offset, blocks_.front().size, buffer_);
      blocks_ = blocks_.subspan(1);
      reader_ = ByteReader(buffer_);
    }
    edit = {reader_.sized(), reader_.sized()};
    return true;
  }

 private:
  const File& file_;
  std::span<const Block> blocks_;
  std::string buffer_;
  ByteReader reader_{{}};
};

EditSorter::EditSorter(size_t tree_count, size_t memory_limit, std::string spool_folder)
    : memory_limit_(memory_limit), spool_folder_(std::move(spool_folder)), trees_(tree_count) {}

void EditSorter::add(size_t tree, TreeEdit edit) {
  if (memory_bytes_ >= memory_limit_) spill();
  const size_t size = edit.key.size() + edit.value.size();
  char* const key = static_cast<char*>(memory_.allocate(size, 1));
  char* const value = std::copy(edit.key.begin(), edit.key.end(), key);
  std::copy(edit.value.begin(), edit.value.end(), value);
  trees_.at(tree).in_memory.push_back({{key, edit.key.size()}, {value, edit.value.size()}});
  memory_bytes_ += size + sizeof(TreeEdit);
  total_bytes_ += size + sizeof(TreeEdit);
}

void EditSorter::sort() {
  for (Edits& edits : trees_) {
    // A merge sort compares fewer times than std::sort, and the comparisons are the cost.
    std::stable_sort(edits.in_memory.begin(), edits.in_memory.end(),
                     [](const TreeEdit& left, const TreeEdit& right) { return left.key < right.key; });
  }
}

void EditSorter::spill() {
  if (!file_) file_ = File::create(path_.emplace(spool_folder_).str());
  sort();
  for (Edits& edits : trees_) {
    edits.runs_in_file.push_back(write_run(edits.in_memory));
    edits.in_memory.clear();
  }
  memory_.release();
  memory_bytes_ = 0;
}

std::vector<EditSorter::Block> EditSorter::write_run(const std::vector<TreeEdit>& edits) {
  std::vector<Block> blocks;
  std::string bytes;
  for (const TreeEdit& edit : edits) {
    put_sized(bytes, edit.key);
    put_sized(bytes, edit.value);
    if (bytes.size() < index_tuning::run_block_bytes && &edit != &edits.back()) continue;
    file_->append(bytes);
    blocks.push_back({file_size_, bytes.size()});
    file_size_ += bytes.size();
    bytes.clear();
  }
  return blocks;
}

std::vector<std::unique_ptr<EditRun>> EditSorter::runs(size_t tree) const {
  std::vector<std::unique_ptr<EditRun>> runs;
  runs.push_back(std::make_unique<MemoryRun>(trees_[tree].in_memory));
  for (const auto& blocks : trees_[tree].runs_in_file)
    runs.push_back(std::make_unique<FileRun>(*file_, blocks));
  return runs;
}

void SortedEdits::add(std::vector<std::unique_ptr<EditRun>> runs) {
  for (std::unique_ptr<EditRun>& run : runs) {
    TreeEdit first;
    if (!run->next(first)) continue;
    heads_.push_back({first, std::move(run)});
    std::push_heap(heads_.begin(), heads_.end());
  }
}

void SortedEdits::pop() {
  std::pop_heap(heads_.begin(), heads_.end());
  if (heads_.back().run->next(heads_.back().edit)) {
    std::push_heap(heads_.begin(), heads_.end());
  } else {
    heads_.pop_back();
  }
}

}  // namespace coppice
