#pragma once

#include <cstdint>
#include <memory>

#include "engine/store.hpp"
#include "views/index/index_definition.hpp"

namespace coppice {

class IndexStorage;
class Tree;
struct IndexState;

/// One index at one moment. It pins old data, so do not keep one for an idle client. Any thread may read.
///
/// Ranges are of IndexRow::position. The rows with key K are from sort_key(K) up to sort_key(K) +
/// after_every_key, with partition_prefix before both if the index is partitioned. All but `scan` cost the
/// logarithm of the view's size. Damage throws Error "corruption", and the next query builds the index anew.
class IndexReader {
 public:
  IndexReader(std::shared_ptr<IndexStorage> storage, std::shared_ptr<const Snapshot> snapshot,
              std::shared_ptr<const IndexState> state);

  /// The last change of the database that it covers.
  Sequence sequence() const;
  /// No row is of a revision that had been replaced by then.
  Sequence whole_at() const;

  uint64_t count(size_t view) const;
  uint64_t count(size_t view, const KeyRange& range) const;
  /// Narrows `range` by its first `rows` rows in that direction.
  void skip(size_t view, KeyRange& range, Direction direction, uint64_t rows) const;
  /// Stops when `visit` returns false.
  void scan(size_t view, const KeyRange& range, Direction direction,
            FunctionRef<bool(const IndexRow&)> visit) const;
  /// Adds the rows to `reducer`, which must be of the view's own kind, as summaries where it can.
  void reduce(size_t view, const KeyRange& range, Reducer& reducer) const;
  /// False if some reduction failed or was too large to store, so that `reduce` may read many rows.
  bool is_summarised(size_t view) const;

 private:
  Tree tree(size_t view) const;

  // Declared first, because a store must outlive its snapshots.
  std::shared_ptr<IndexStorage> storage_;
  std::shared_ptr<const Snapshot> snapshot_;
  std::shared_ptr<const IndexState> state_;
};

/// Narrows `range` to what comes after `position` in that direction, for the next page.
inline void resume_after(KeyRange& range, Direction direction, std::string_view position) {
  if (direction == Direction::ascending) {
    range.begin = key_after(position);
  } else {
    range.end = position;
  }
}

}  // namespace coppice
