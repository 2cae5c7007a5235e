#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/store.hpp"
#include "support/json_writer.hpp"
#include "support/payload.hpp"
#include "views/index/index_set.hpp"

namespace coppice {

enum class ViewKind { map, map_reduce };

/// The options of a query on a view or a listing, under CouchDB's names. Keys that were not given are
/// missing.
struct ViewQuery {
  static constexpr uint64_t unlimited = UINT64_MAX;
  /// The group_level of `group=true`.
  static constexpr uint64_t whole_key = UINT64_MAX;

  Json start_key;
  Json end_key;
  std::optional<std::string> start_key_doc_id;
  std::optional<std::string> end_key_doc_id;
  bool inclusive_end = true;
  /// An array.
  Json keys;
  std::optional<std::string> partition;

  Direction direction = Direction::ascending;
  uint64_t skip = 0;
  uint64_t limit = unlimited;

  /// Unset, a view is reduced if it has a reduce function.
  std::optional<bool> reduce;
  std::optional<bool> group;
  std::optional<uint64_t> group_level;

  bool include_docs = false;
  std::optional<bool> conflicts;
  bool attachments = false;
  bool update_seq = false;
  /// Off, the result has no `total_rows` or `offset`. The rows are in order all the same.
  bool sorted = true;
  Freshness freshness = Freshness::current;
  /// For a query that has waited: an index that covers this state of the database is current enough.
  std::optional<DatabaseState> as_of;

  /// Sets an option from a URL, where keys are JSON and the rest is plain text. Unknown names are ignored.
  /// Throws Error "query_parse_error" or "bad_request".
  void set(std::string_view name, std::string_view text);
  /// Sets each member of an object, such as the body of a POST.
  void set_all(JsonView options);

  /// How many elements of an array key tell groups apart. 0 puts all rows in one group.
  uint64_t grouping() const { return group_level.value_or(group.value_or(false) ? whole_key : 0); }
  /// Throws Error "query_parse_error" if the options contradict each other, or the kind of view.
  void check(ViewKind kind) const;
  /// Throws it if the range ends before it starts.
  void check_range(Collation collation) const;
};

/// What a result says besides its rows.
struct ResultHead {
  /// Each is left out if missing. Listings give null for what they do not count.
  Json total_rows;
  Json offset;
  Json update_seq;

  /// Adds the members to an open object.
  void write_members(JsonWriter& writer) const;
};

/// The result of a query, from one snapshot, read a batch at a time as it is consumed. It pins old data. One
/// thread at a time may use it.
class RowCursor {
 public:
  virtual ~RowCursor() = default;

  const ResultHead& head() const { return head_; }
  /// May read the next batch, and so may throw.
  virtual bool has_next() = 0;
  /// Appends the next row as a JSON object. Call it only after has_next gave true.
  virtual void append_next(Payload& out) = 0;

 protected:
  ResultHead head_;
};

using RowCursorPtr = std::unique_ptr<RowCursor>;

}  // namespace coppice
