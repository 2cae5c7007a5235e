#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/function_ref.hpp"

// Ordered keys and values, shaped so that an implementation may be remote: reads come in batches and
// ranges, and writes are atomic. Documents and indexes each have a Store.
namespace coppice {

enum class Direction { ascending, descending };

/// From `begin` up to, but without, `end`, in byte order.
struct KeyRange {
  std::string begin;
  std::string end;

  /// Every key that starts with `prefix`, which must have a byte below 0xFF.
  static KeyRange with_prefix(std::string_view prefix);
};

/// The first key after `key`.
inline std::string key_after(std::string_view key) { return std::string(key) + '\0'; }

/// The store at one moment. It pins old data, so do not keep one for an idle client. Any thread may read.
/// The views passed to a visitor die when it returns. Damaged data throws Error "corruption".
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  virtual bool get(std::string_view key, std::string& value) const = 0;
  /// Within Store::transact, this also keeps every other transaction that locks or writes the key, if it
  /// exists, from running at the same time.
  virtual bool get_and_lock(std::string_view key, std::string& value) const { return get(key, value); }
  /// Visits those of `keys` that exist, in no set order.
  virtual void get_many(std::span<const std::string> keys,
                        FunctionRef<void(size_t index, std::string_view value)> visit) const = 0;
  /// Stops when `visit` returns false. Starting a scan costs as much as several gets.
  virtual void scan(const KeyRange& range, Direction direction,
                    FunctionRef<bool(std::string_view key, std::string_view value)> visit) const = 0;
};

/// Changes that are applied in order, all or none.
class WriteBatch {
 public:
  struct Change {
    std::string_view key;
    /// Nothing erases the key.
    std::optional<std::string_view> value;
  };

  void put(std::string_view key, std::string_view value);
  void erase(std::string_view key);

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  size_t byte_size() const { return bytes_.size(); }
  /// Valid until the batch changes.
  Change operator[](size_t index) const;
  /// Keeps only the first `count` changes.
  void truncate(size_t count);

 private:
  struct Entry {
    size_t offset;
    uint32_t key_size;
    uint32_t value_size;
    bool erases;
  };

  std::string bytes_;
  std::vector<Entry> entries_;
};

/// Any thread may call any method. Snapshots must be released before the store is destroyed.
class Store {
 public:
  virtual ~Store() = default;

  virtual std::shared_ptr<const Snapshot> snapshot() = 0;
  /// Snapshots show the batch only once it is as durable as the store promises. May block for seconds.
  /// After a failure, the batch may or may not turn out to have been applied.
  virtual void write(const WriteBatch& batch) = 0;

  /// Whether other processes write to it too: see Cluster. Its snapshots then last only some minutes.
  virtual bool is_shared() const { return false; }
  /// Writes the batch that `attempt` makes from the latest state. In a shared store, it runs again whenever
  /// another writer got to a key that it locked or changed first. In any other, the caller keeps writers
  /// apart.
  using Attempt = FunctionRef<const WriteBatch&(const Snapshot&)>;
  virtual void transact(Attempt attempt);

  /// A store refuses writes after one has failed, until this has mended it. Call it before reading what a
  /// write will depend on, because mending may bring the failed write to light. Throws if the cause remains.
  virtual void recover() = 0;

  /// Erases a range in many writes. Returns false if `keep_going` stopped it early.
  bool erase_range(KeyRange range, FunctionRef<bool()> keep_going);
  /// Gives the space of erased keys back to the file system.
  virtual void reclaim(const KeyRange& range) = 0;
  /// An estimate, which leaves out the latest writes.
  virtual uint64_t disk_size(const KeyRange& range) = 0;
};

}  // namespace coppice
