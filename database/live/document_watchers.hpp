#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "database/live/alarm.hpp"
#include "engine/document_store.hpp"
#include "support/interval_tree.hpp"
#include "support/thread_pool.hpp"
#include "views/mango/find_query.hpp"
#include "views/mango/outline.hpp"

namespace coppice {

class DocumentWatchers;

/// Raises `alarm` when a document changes that matches the query or has one of the given ids, and when the
/// database is deleted, purged, or gets other design documents or access rules.
class DocumentWatch {
 public:
  /// `query` may be null. It and `alarm` must outlive the watch.
  DocumentWatch(std::shared_ptr<DocumentWatchers> watchers, Alarm& alarm, const mango::FindQuery* query);
  ~DocumentWatch();
  DocumentWatch(const DocumentWatch&) = delete;
  DocumentWatch& operator=(const DocumentWatch&) = delete;

  /// Replaces the ids. True if some are new.
  bool set_ids(std::vector<std::string> ids);

 private:
  friend class DocumentWatchers;

  const std::shared_ptr<DocumentWatchers> watchers_;
  Alarm& alarm_;
  const mango::FindQuery* const query_;
  const std::vector<mango::Outline> outlines_;
  /// Sorted.
  std::vector<std::string> ids_;
};

/// Reads one database's changes once for all its watches, and looks up those that each change concerns.
class DocumentWatchers : public std::enable_shared_from_this<DocumentWatchers> {
 public:
  DocumentWatchers(std::shared_ptr<DocumentStore> store, ThreadPool& threads);
  /// Call it once a shared_ptr owns this.
  void start();

 private:
  friend class DocumentWatch;
  struct Outlines {
    std::vector<mango::FieldPath> columns;
    IntervalTree<const DocumentWatch> ranges;
  };

  void notice_commit();
  void follow_soon();
  void follow();
  /// False if the changes concern every watch.
  bool follow_changes(const DatabaseState& before);
  void raise_matching(const DocumentHead& head, const Document& document) const;
  /// Raises the watches that have a query or ids.
  void raise_readers();

  const std::shared_ptr<DocumentStore> store_;
  ThreadPool& threads_;
  /// Commits that have not been followed. Whoever makes it one starts the task.
  std::atomic<uint64_t> commits_ = 0;
  DatabaseState followed_;

  std::mutex mutex_;
  std::set<const DocumentWatch*> all_;
  /// The ids are the watches' own.
  std::set<std::pair<std::string_view, const DocumentWatch*>> by_id_;
  /// By the columns' names.
  std::map<std::string, Outlines> by_columns_;
  Subscription subscription_;
};

/// The watchers of a folder's databases. Any thread may call it.
class WatchedDatabases {
 public:
  std::shared_ptr<DocumentWatchers> watchers_of(const std::shared_ptr<DocumentStore>& store);

 private:
  std::mutex mutex_;
  /// By DatabaseIdentity::space.
  std::map<uint64_t, std::weak_ptr<DocumentWatchers>> databases_;
  size_t size_to_prune_at_ = 0;
  ThreadPool threads_{core_count() + 1};
};

}  // namespace coppice
