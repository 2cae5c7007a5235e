#include "views/index/tree_update.hpp"

#include <algorithm>
#include <deque>
#include <optional>

#include "support/bytes.hpp"
#include "views/index/tuning.hpp"

namespace coppice {
namespace {

using index_tuning::page_bytes;
/// Where a subtree's keys end. The last one on each level has no end.
using Bound = std::optional<std::string_view>;

/// Walks the old tree from left to right and builds the new one beside it, with one unfinished page on each
/// level. A subtree that no edit touches is taken over whole, unless a page to its left is too empty to
/// close, in which case it is opened to fill that page. So the cost is the pages touched, and memory a page a
/// level.
class TreeMerge {
 public:
  TreeMerge(PageWriter& pages, SortedEdits& edits, Reducer* reducer,
            FunctionRef<void(const TreeEdit&)> replaced)
      : pages_(pages), edits_(edits), reducer_(reducer), replaced_(replaced) {}

  void merge(uint64_t number, Bound end) {
    const PagePtr page = pages_.take(number);
    if (page->level() == 0) {
      merge_rows(*page, end);
    } else {
      merge_children(*page, end);
    }
  }

  void add_new_rows(Bound end) {
    for (; has_edit_before(end); edits_.pop()) {
      if (!edits_.front().value.empty()) add(0, edits_.front().key, edits_.front().value);
    }
  }

  std::string finish() {
    for (size_t level = 0; level < levels_.size(); ++level) {
      if (level > 0 && level + 1 == levels_.size() && levels_[level].ends.size() == 1) {
        ByteReader only_entry(levels_[level].entries);
        only_entry.sized();
        return std::string(only_entry.sized());
      }
      close(level);
    }
    return {};
  }

 private:
  struct Level {
    std::string entries;
    std::vector<size_t> ends;
  };

  bool has_edit_before(Bound end) const { return !edits_.empty() && (!end || edits_.front().key < *end); }

  void merge_rows(const Page& page, Bound end) {
    for (size_t index = 0; index < page.size(); ++index) {
      const TreeEdit row{page.key(index), page.value(index)};
      add_new_rows(row.key);
      if (!edits_.empty() && edits_.front().key == row.key) {
        replaced_(row);
      } else {
        add(0, row.key, row.value);
      }
    }
    add_new_rows(end);
  }

  void merge_children(const Page& page, Bound end) {
    for (size_t index = 0; index < page.size(); ++index) {
      const Bound child_end = index + 1 < page.size() ? page.key(index + 1) : end;
      if (!has_edit_before(child_end) && can_close_below(page.level())) {
        for (size_t level = 0; level < std::min(page.level(), levels_.size()); ++level) close(level);
        add(page.level(), page.key(index), page.value(index));
      } else {
        merge(Subtree::decode(page.value(index)).page, child_end);
      }
    }
  }

  bool can_close_below(size_t top) const {
    bool started = false;
    for (size_t level = 0; level < top; ++level) {
      const size_t bytes = level < levels_.size() ? levels_[level].entries.size() : 0;
      started = started || bytes > 0;
      if (started && bytes < page_bytes / 4) return false;
    }
    return true;
  }

  void add(size_t level, std::string_view key, std::string_view value) {
    if (level >= levels_.size()) levels_.resize(level + 1);
    Level& open = levels_[level];
    put_sized(open.entries, key);
    put_sized(open.entries, value);
    open.ends.push_back(open.entries.size());
    if (open.entries.size() >= 2 * page_bytes) write_first_half(level);
  }

  void write_first_half(size_t level) {
    const Level& open = levels_[level];
    const size_t fewest = level == 0 ? 1 : index_tuning::min_children;
    if (open.ends.size() < 2 * fewest) return;
    const size_t half =
        std::upper_bound(open.ends.begin(), open.ends.end(), open.entries.size() / 2) - open.ends.begin();
    write_page(level, std::clamp(half, fewest, open.ends.size() - fewest));
  }

  /// A page may be half as large again as it was built, so that the first insertion does not split it.
  void close(size_t level) {
    if (levels_[level].entries.size() > page_bytes * 3 / 2) write_first_half(level);
    if (!levels_[level].ends.empty()) write_page(level, levels_[level].ends.size());
  }

  void write_page(size_t level, size_t entry_count) {
    Level& open = levels_[level];
    const size_t size = open.ends[entry_count - 1];
    std::string bytes;
    bytes.reserve(size + 1);
    bytes.append(1, static_cast<char>(level)).append(open.entries, 0, size);
    open.entries.erase(0, size);
    open.ends.erase(open.ends.begin(), open.ends.begin() + static_cast<ptrdiff_t>(entry_count));
    for (size_t& end : open.ends) end -= size;

    const auto page = std::make_shared<const Page>(std::move(bytes));
    const std::string summary = reducer_ ? summarise(*page) : std::string();
    Subtree subtree{.page = pages_.add(page), .rows = level == 0 ? page->size() : 0, .bytes = size + 1};
    if (summary.size() <= index_tuning::max_summary_bytes) subtree.summary = summary;
    for (size_t index = 0; level > 0 && index < page->size(); ++index) {
      const Subtree child = Subtree::decode(page->value(index));
      subtree.rows += child.rows;
      subtree.bytes += child.bytes;
    }
    add(level + 1, page->key(0), subtree.encode());
  }

  std::string summarise(const Page& page) {
    std::string scratch;
    for (size_t index = 0; page.level() > 0 && index < page.size(); ++index) {
      if (Subtree::decode(page.value(index)).summary.empty()) return {};
    }
    for (size_t index = 0; index < page.size(); ++index) {
      if (page.level() == 0) {
        reducer_->add_row(read_row(page, index, scratch));
      } else {
        reducer_->add_summary(Subtree::decode(page.value(index)).summary);
      }
    }
    return reducer_->take_summary();
  }

  PageWriter& pages_;
  SortedEdits& edits_;
  Reducer* reducer_;
  FunctionRef<void(const TreeEdit&)> replaced_;
  /// A deque, because a level is added while those below it are in use.
  std::deque<Level> levels_;
};

}  // namespace

std::string update_tree(PageWriter& pages, std::string_view root, SortedEdits edits, Reducer* reducer,
                        FunctionRef<void(const TreeEdit&)> replaced) {
  if (edits.empty()) return std::string(root);
  TreeMerge merge(pages, edits, reducer, replaced);
  if (root.empty()) {
    merge.add_new_rows(std::nullopt);
  } else {
    merge.merge(Subtree::decode(root).page, std::nullopt);
  }
  return merge.finish();
}

}  // namespace coppice
