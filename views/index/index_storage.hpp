#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/store.hpp"
#include "support/error.hpp"
#include "views/index/index_state.hpp"
#include "views/index/page_cache.hpp"

namespace coppice {

/// Names an index's record.
struct IndexName {
  /// DatabaseIdentity::space.
  uint64_t space = 0;
  std::string signature;

  auto operator<=>(const IndexName&) const = default;
};

/// Thrown at an update of a shared index when another node has changed the index first.
inline Error index_overtaken() { return {"index_overtaken", "Another node has updated the index."}; }

/// The store that holds every index of a data folder. docs/storage.md describes its keys. It lies in a
/// numbered subfolder, so that a damaged one can be replaced while readers still hold it. Any thread may call
/// any method. Those that throw Error "corruption" also mark it as damaged.
class IndexStorage {
 public:
  /// Opens the newest store in `folder`, or starts an empty one if that is damaged or of another format.
  /// With no folder, it is in memory.
  explicit IndexStorage(const std::string& folder, size_t memory_divisor = 1);
  /// In a cluster's store. Damage there discards only the index that has it.
  explicit IndexStorage(std::unique_ptr<Store> shared);
  ~IndexStorage();
  static bool exists(const std::string& folder);

  bool is_shared() const { return store_->is_shared(); }
  bool is_damaged() const { return damaged_; }
  std::shared_ptr<const Snapshot> snapshot() { return store_->snapshot(); }
  void write(const WriteBatch& batch);
  /// See Store::recover. The caller must hold no snapshot.
  void recover();

  std::optional<IndexState> load_state(const IndexName& name) { return load_state(*snapshot(), name); }
  std::optional<IndexState> load_state(const Snapshot& snapshot, const IndexName& name);
  static void put_state(WriteBatch& batch, const IndexName& name, const IndexState& state);
  /// The indexes of one database, or of all.
  std::vector<IndexName> list(std::optional<uint64_t> space);
  /// Puts `empty` in the place of `old`. Throws index_overtaken if a shared index is no longer that.
  void replace(const IndexName& name, const IndexState* old, const IndexState& empty);
  /// Forgets an index, and leaves its pages for clear_discarded.
  void discard(const IndexName& name);
  void clear_discarded(FunctionRef<bool()> keep_going);

  /// One update of a shared index. Updates from one state give their pages the same numbers, so of those that
  /// write more than once, only the last to begin may go on.
  struct Update {
    IndexName name;
    /// The encoded state that it began from.
    std::string base;
    /// Set by its first write.
    std::string token;
  };
  enum class Step { pages, commit };
  /// Adds to `batch`. Throws index_overtaken.
  void write_step(Update& update, Step step, WriteBatch& batch);

  PageCache& cache() { return cache_; }
  PagePtr load_page(const Snapshot& snapshot, PageAddress address);
  static std::string page_key(PageAddress address);
  uint64_t disk_size(uint64_t index_number);
  void reclaim(uint64_t index_number);

 private:
  bool open(const std::string& path);
  /// Discards the index, if `is_expected` agrees, and puts any `successor` in its place.
  bool discard_if(const IndexName& name, FunctionRef<bool(const std::optional<IndexState>&)> is_expected,
                  const IndexState* successor = nullptr);
  void discard_numbered(uint64_t index_number);
  void watching_for_damage(FunctionRef<void()> action);

  const size_t memory_divisor_;
  std::string path_;
  std::unique_ptr<Store> store_;
  PageCache cache_;
  std::atomic<bool> damaged_ = false;
};

}  // namespace coppice
