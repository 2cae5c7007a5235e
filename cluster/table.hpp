#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cluster/bson.hpp"
#include "engine/store.hpp"

// How a Store's keys and values become MongoDB's documents, which we call rows: {_id, s, v}. `_id` is a key
// in hex, because strings sort by their bytes and binary values by their length first. `s` is the key's
// *partition*, and with `_id` makes the shard key. `v` holds the values. docs/cluster.md has the whole
// layout.
namespace coppice::mongodb {

/// Sends a command, at whatever time the caller reads.
using RunCommand = FunctionRef<Bson(Bson command)>;

struct RowName {
  std::string id;
  std::string partition;

  bool operator==(const RowName& other) const { return id == other.id; }
  bool operator<(const RowName& other) const { return id < other.id; }
};

/// The ids from `begin` up to, but without, `end`, in one partition if that is not empty.
struct IdSpan {
  std::string begin;
  std::string end;
  std::string partition;
};

/// Visits arrays of rows in order, until `visit` returns false. It leaves no cursor open.
void find_in_order(const char* collection, IdSpan ids, Direction direction, RunCommand run,
                   FunctionRef<bool(const BsonView& rows)> visit);

/// One value of a row.
struct Entry {
  /// Added to the last byte of the row's key, it gives the value's.
  uint8_t slot = 0;
  uint64_t size = 0;
  /// Nothing if they are in pieces.
  std::optional<std::string_view> bytes;

  void append_to(std::string& row) const;
  static std::vector<Entry> all_in(std::string_view row);
  uint64_t piece_count() const;
};

/// The collection of one Store.
class Table {
 public:
  enum class Kind { documents, indexes };
  enum class Deployment { replica_set, sharded };

  struct Place {
    RowName row;
    uint8_t slot = 0;
    /// A larger value goes into pieces.
    size_t max_bytes = 0;
  };

  Table(Kind kind, Deployment deployment) : kind_(kind), is_sharded_(deployment == Deployment::sharded) {}

  const char* collection() const { return kind_ == Kind::documents ? "documents" : "indexes"; }
  bool is_sharded() const { return is_sharded_; }
  Place place_of(std::string_view key) const;
  RowName piece_of(std::string_view key, uint64_t index) const;
  /// The rows that may hold keys of the range.
  IdSpan span_of(const KeyRange& range) const;
  static std::string key_at(std::string_view row_id, uint8_t slot);

  /// These name the partitions only where that picks the shard: without them the query is cheaper.
  Bson filter(const RowName& row) const;
  /// For as many of the first rows as fit in one command, which it takes from `rows`.
  Bson take_filter(std::span<const RowName>& rows) const;
  static Bson row(const RowName& name, std::string_view values);

  /// Visits those of the rows, which must be in order and differ, that exist.
  void fetch(std::span<const RowName> rows, RunCommand run,
             FunctionRef<void(size_t index, std::string_view values)> visit) const;

 private:
  /// How many of the key's first bytes make its partition, or 0 if it is too short to tell.
  size_t partition_size(std::string_view key) const;
  /// How many make a key that shares its row, or 0 if it does not start with one.
  size_t packed_size(std::string_view key) const;

  Kind kind_;
  bool is_sharded_;
};

}  // namespace coppice::mongodb
