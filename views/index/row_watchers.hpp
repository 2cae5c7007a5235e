#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "engine/document_store.hpp"
#include "support/interval_tree.hpp"
#include "views/index/index_storage.hpp"

namespace coppice {

/// The positions that one commit to an index adds, replaces or removes.
class ChangedRows {
 public:
  /// Any row may have changed.
  ChangedRows() = default;
  explicit ChangedRows(size_t view_count) : views_(view_count) {}

  /// Whether the positions are not known. Adding too many of them has that effect.
  bool is_everything() const { return views_.empty(); }
  /// In order.
  void add(size_t view, std::string_view position);
  std::span<const std::string> of(size_t view) const { return views_[view]; }

 private:
  std::vector<std::vector<std::string>> views_;
  size_t bytes_ = 0;
};

class RowWatchers;

/// Calls `listener` after each commit to an index that touches some ranges of one view, and when an update
/// fails. Meanwhile the index follows its database's commits at once. The listener runs under a lock, so it
/// must only pass the word on.
class RowWatch {
 public:
  RowWatch(RowWatchers& watchers, std::shared_ptr<const DocumentStore> database,
           IndexDefinitionPtr definition, size_t view, std::vector<KeyRange> ranges,
           std::function<void()> listener);
  ~RowWatch();
  RowWatch(const RowWatch&) = delete;
  RowWatch& operator=(const RowWatch&) = delete;

  bool is_of(const IndexDefinition& definition, size_t view) const {
    return name_.signature == definition.signature && view_ == view;
  }

 private:
  friend class RowWatchers;

  RowWatchers& watchers_;
  const IndexName name_;
  const size_t view_;
  const std::vector<KeyRange> ranges_;
  const std::function<void()> listener_;
};

/// The watches on a data folder's indexes. Any thread may call any method.
class RowWatchers {
 public:
  struct Watched {
    std::shared_ptr<const DocumentStore> database;
    IndexDefinitionPtr definition;
  };

  std::vector<Watched> watched_in(uint64_t space) const;
  bool is_watched(const IndexName& name) const;
  void notify(const IndexName& name, const ChangedRows& changed) const;

 private:
  friend class RowWatch;
  struct Watches {
    Watched index;
    std::set<const RowWatch*> all;
    std::map<size_t, IntervalTree<const RowWatch>> by_view;
  };

  mutable std::mutex mutex_;
  std::map<IndexName, Watches> indexes_;
};

}  // namespace coppice
