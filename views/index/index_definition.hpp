#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/document.hpp"
#include "engine/document_reader.hpp"
#include "support/function_ref.hpp"
#include "support/json.hpp"
#include "views/collation.hpp"

// What an index holds: one or more views, each the sorted rows that a row source makes of the documents.
namespace coppice {

/// A stored row. Its views die when the call that it is passed to returns.
struct IndexRow {
  /// Unique in its view, and in the rows' order: the partition, the key's sort key, then the id.
  std::string_view position;
  std::string_view id;
  JsonView key;
  JsonView value;
};

/// Turns documents into rows. Each thread that maps makes its own, and keeps it for many documents.
class RowSource {
 public:
  using Emit = FunctionRef<void(size_t view, JsonView key, JsonView value)>;

  virtual ~RowSource() = default;
  /// `document` is the winner of `head`. The same document must always give the same
  /// rows. Throwing stops the update, so a fault that belongs to one document should only skip it.
  virtual void map(const DocumentHead& head, const Document& document, Emit emit) = 0;
};

/// Folds rows into one value. It is given rows, and summaries of runs of rows, in the view's order. Each
/// `take_` call leaves it ready to start again. It is for one thread.
class Reducer {
 public:
  virtual ~Reducer() = default;

  virtual void add_row(const IndexRow& row) = 0;
  virtual void add_summary(std::string_view summary) = 0;
  /// Bytes to store for what was added. Empty if the reduction failed: queries then read the rows.
  virtual std::string take_summary() = 0;
  /// The reduction of what was added, which must be something. Error "reduce_overflow_error" concerns this
  /// group alone.
  virtual Json take_value() = 0;
};

struct IndexDefinition {
  /// Hex digits of a hash over everything that decides the rows and their reductions. Within a database,
  /// definitions with one signature share one index.
  std::string signature;
  /// "_design/x", for progress reports.
  std::string design_id;
  /// One for each view, or none if all are `unicode`.
  std::vector<Collation> collations;
  /// Rows are ordered by their document's partition first: see partition_prefix.
  bool partitioned = false;
  /// Design documents are mapped too.
  bool include_design = false;
  /// And documents whose winner is a tombstone.
  bool include_deleted = false;
  /// The index follows commits without being asked.
  bool auto_update = true;

  /// One for each view: makes its Reducer, or is empty if it has none. Any thread may call these.
  std::vector<std::function<std::unique_ptr<Reducer>()>> reducers = {nullptr};
  std::function<std::unique_ptr<RowSource>()> row_source;

  Collation collation_of(size_t view) const {
    return collations.empty() ? Collation::unicode : collations[view];
  }
};

using IndexDefinitionPtr = std::shared_ptr<const IndexDefinition>;

/// What the positions of one partition's rows start with.
inline std::string partition_prefix(std::string_view partition) {
  std::string prefix;
  append_terminated(prefix, partition);
  return prefix;
}

}  // namespace coppice
