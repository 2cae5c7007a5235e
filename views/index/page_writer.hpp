#pragma once

#include <memory>
#include <vector>

#include "views/index/index_storage.hpp"

namespace coppice {

/// The pages that one commit to an index adds and removes. New pages may be written early, since nothing
/// leads to them until the commit; if that never comes, the next update writes over them.
class PageWriter {
 public:
  /// Numbers for new pages are taken from `state`. `check` is called now and then, and throws to give up.
  /// `snapshot` has the pages of `base`, which the commit replaces with `state`.
  PageWriter(IndexStorage& storage, const IndexName& name, std::shared_ptr<const Snapshot> snapshot,
             const IndexState& base, IndexState& state, FunctionRef<void()> check);

  /// Reads a page, which the commit then removes.
  PagePtr take(uint64_t number);
  uint64_t add(PagePtr page);
  void commit();
  uint64_t taken_bytes() const { return taken_bytes_; }

 private:
  void write(IndexStorage::Step step);

  IndexStorage& storage_;
  IndexStorage::Update update_;
  IndexState& state_;
  FunctionRef<void()> check_;
  std::shared_ptr<const Snapshot> snapshot_;
  WriteBatch batch_;
  /// The pages in `batch_`, which have the latest numbers.
  std::vector<PagePtr> unwritten_;
  std::vector<uint64_t> taken_;
  uint64_t taken_bytes_ = 0;
};

}  // namespace coppice
