#include "views/index/index_reader.hpp"

#include <algorithm>

#include "views/index/index_storage.hpp"

namespace coppice {

/// Reads one view's B+tree.
class Tree {
 public:
  Tree(IndexStorage& storage, const Snapshot& snapshot, uint64_t index_number, std::string_view root)
      : storage_(storage), snapshot_(snapshot), index_number_(index_number), root_(Subtree::decode(root)) {}

  const Subtree& root() const { return root_; }

  uint64_t count_before(std::string_view position) const {
    uint64_t count = 0;
    for (uint64_t number = root_.page; number != 0;) {
      const PagePtr page = load(number);
      const size_t before = page->count_before(position);
      if (page->level() == 0 || before == 0) return count + before;
      for (size_t index = 0; index + 1 < before; ++index) count += Subtree::decode(page->value(index)).rows;
      number = Subtree::decode(page->value(before - 1)).page;
    }
    return count;
  }

  /// The position of the row that has `rank` rows before it, which must exist.
  std::string position_at(uint64_t rank) const {
    PagePtr page = load(root_.page);
    while (page->level() > 0) {
      Subtree child = Subtree::decode(page->value(0));
      for (size_t index = 1; rank >= child.rows; ++index) {
        rank -= child.rows;
        child = Subtree::decode(page->value(index));
      }
      page = load(child.page);
    }
    return std::string(page->key(rank));
  }

  bool scan(uint64_t number, const KeyRange& range, Direction direction,
            FunctionRef<bool(const IndexRow&)> visit) const {
    const PagePtr page = load(number);
    const auto [first, last] = entries_in(*page, range);
    std::string scratch;
    for (size_t step = 0; first + step < last; ++step) {
      const size_t index = direction == Direction::ascending ? first + step : last - 1 - step;
      const bool go_on = page->level() == 0
                             ? visit(read_row(*page, index, scratch))
                             : scan(Subtree::decode(page->value(index)).page, range, direction, visit);
      if (!go_on) return false;
    }
    return true;
  }

  /// Where a subtree's rows stop, as far as its parents can tell.
  enum class Ends { within_range, maybe_beyond };

  void reduce(uint64_t number, const KeyRange& range, Ends ends, Reducer& reducer) const {
    const PagePtr page = load(number);
    const auto [first, last] = entries_in(*page, range);
    std::string scratch;
    for (size_t index = first; index < last; ++index) {
      if (page->level() == 0) {
        reducer.add_row(read_row(*page, index, scratch));
        continue;
      }
      const Subtree child = Subtree::decode(page->value(index));
      const bool starts_within = index > first || page->key(index) >= range.begin;
      const Ends child_ends = index + 1 < last ? Ends::within_range : ends;
      if (starts_within && child_ends == Ends::within_range && !child.summary.empty()) {
        reducer.add_summary(child.summary);
      } else {
        reduce(child.page, range, child_ends, reducer);
      }
    }
  }

 private:
  /// The rows in the range, or the children that may hold some.
  static std::pair<size_t, size_t> entries_in(const Page& page, const KeyRange& range) {
    size_t first = page.count_before(range.begin);
    if (page.level() > 0 && first > 0) --first;
    return {first, page.count_before(range.end)};
  }

  PagePtr load(uint64_t number) const {
    const PageAddress address{index_number_, number};
    PagePtr page = storage_.cache().find(address);
    if (!page) {
      page = storage_.load_page(snapshot_, address);
      storage_.cache().insert(address, page);
    }
    return page;
  }

  IndexStorage& storage_;
  const Snapshot& snapshot_;
  uint64_t index_number_;
  Subtree root_;
};

IndexReader::IndexReader(std::shared_ptr<IndexStorage> storage, std::shared_ptr<const Snapshot> snapshot,
                         std::shared_ptr<const IndexState> state)
    : storage_(std::move(storage)), snapshot_(std::move(snapshot)), state_(std::move(state)) {}

Tree IndexReader::tree(size_t view) const {
  return {*storage_, *snapshot_, state_->number, state_->view_roots.at(view)};
}

Sequence IndexReader::sequence() const { return state_->sequence; }

Sequence IndexReader::whole_at() const { return state_->whole_at; }

uint64_t IndexReader::count(size_t view) const { return tree(view).root().rows; }

uint64_t IndexReader::count(size_t view, const KeyRange& range) const {
  if (range.begin >= range.end) return 0;
  const Tree rows = tree(view);
  return rows.count_before(range.end) - rows.count_before(range.begin);
}

void IndexReader::skip(size_t view, KeyRange& range, Direction direction, uint64_t rows) const {
  if (rows == 0) return;
  if (rows >= count(view, range)) {
    range.end = range.begin;
    return;
  }
  const Tree all = tree(view);
  if (direction == Direction::ascending) {
    range.begin = all.position_at(all.count_before(range.begin) + rows);
  } else {
    range.end = all.position_at(all.count_before(range.end) - rows);
  }
}

void IndexReader::scan(size_t view, const KeyRange& range, Direction direction,
                       FunctionRef<bool(const IndexRow&)> visit) const {
  const Tree rows = tree(view);
  if (rows.root().rows > 0 && range.begin < range.end) rows.scan(rows.root().page, range, direction, visit);
}

void IndexReader::reduce(size_t view, const KeyRange& range, Reducer& reducer) const {
  const Tree rows = tree(view);
  if (rows.root().rows == 0 || range.begin >= range.end) return;
  const bool is_everything = range.begin.empty() && range.end.starts_with(after_every_key);
  if (is_everything && is_summarised(view)) {
    reducer.add_summary(rows.root().summary);
  } else {
    rows.reduce(rows.root().page, range, Tree::Ends::maybe_beyond, reducer);
  }
}

bool IndexReader::is_summarised(size_t view) const {
  const Subtree root = tree(view).root();
  return root.rows == 0 || !root.summary.empty();
}

}  // namespace coppice
