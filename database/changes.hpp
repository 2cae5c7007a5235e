#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "database/database.hpp"
#include "database/included_documents.hpp"
#include "support/json_writer.hpp"
#include "views/mango/projection.hpp"
#include "views/mango/selector.hpp"

namespace coppice {

/// A position in a database's feed as clients see it: "12-INSTANCE". Naming the instance lets a feed tell a
/// position in a database that has since been deleted and made again.
std::string sequence_text(const DocumentStore& store, Sequence sequence);

/// The same as the database's user should be given it. A restricted member's also says what they could see.
std::string sequence_text(const Database& database, Sequence sequence);

/// Reads `since`: a sequence_text, "now", or "0" or nothing for the beginning. A sequence of another
/// database, or one from the future, is the beginning too. Throws Error "bad_request" if it is no sequence at
/// all.
Sequence parse_since(const DocumentStore& store, std::string_view since);

/// `filter=_doc_ids`
struct IdsFilter {
  std::vector<std::string> ids;
};
/// `filter=_design`
struct DesignFilter {};
/// `filter=_view`: the documents for which a map function emits.
struct ViewFilter {
  /// "design/view"
  std::string name;
};
struct FunctionFilter {
  /// "design/filter"
  std::string name;
  /// The object that the function gets as `req`. Without an HTTP request, use filter_request.
  Json request;
};
using ChangesFilter =
    std::variant<std::monostate, IdsFilter, Selector, DesignFilter, ViewFilter, FunctionFilter>;

/// A `req` with `query`, `userCtx`, `secObj` and `info`.
Json filter_request(const Database& database, JsonView query);

enum class ChangesStyle {
  main_only,
  /// Every leaf, tombstones included. Filters judge each leaf by itself.
  all_docs,
};

struct ChangesOptions {
  /// See parse_since. A descending feed always starts at the newest change.
  std::string since;
  /// Counts rows that pass the filter.
  std::optional<uint64_t> limit;
  Direction direction = Direction::ascending;
  ChangesStyle style = ChangesStyle::main_only;
  /// Load each row's winner.
  std::optional<IncludeOptions> include_docs;
  /// In JSON, the part of each included document to give.
  mango::Projection fields;
  /// In JSON, only every so-manyth row has a `seq`. The others have null.
  uint64_t seq_interval = 1;
  ChangesFilter filter;
  /// Fill ChangesBatch::withdrawn. It works from a sequence that an ascending feed with this option gave.
  bool withdrawals = false;
};

/// One document at its latest change.
struct Change {
  std::string id;
  Sequence sequence = 0;
  /// Whether the winner is a tombstone.
  bool deleted = false;
  /// The leaves that the style and the filter select, in winning order. Never empty.
  std::vector<Revision> revisions;
};

struct ChangesBatch {
  /// The moment that the rows describe, for loading their revisions. It pins old data: drop it before idling.
  std::optional<DocumentReader> reader;
  /// May be empty although there is more to read, when the filter refused all that was examined.
  std::vector<Change> rows;
  /// Documents that the user could read when this feed, or one that it goes on from, served them, and now may
  /// not, whatever the filter. None is among the rows. An id may come more than once.
  std::vector<std::string> withdrawn;
  /// With include_docs, one for each row.
  IncludedDocuments documents;
  /// How many rows the cursor gave before these.
  uint64_t rows_before = 0;
};

/// Reads a database's changes as its user may see them, a little at a time, and never waits for one. Between
/// calls it holds no snapshot, so a document that changes meanwhile comes again. One thread at a time may use
/// it.
///
///     const Subscription subscription = cursor.watch(wake);
///     do send(cursor.next()); while (!cursor.is_caught_up());  // and again at each wake
class ChangesCursor {
 public:
  /// Throws Error "unauthorized", "forbidden", "bad_request", or "not_found" for a filter that does not
  /// exist.
  ChangesCursor(Database database, ChangesOptions options);
  ~ChangesCursor();
  ChangesCursor(ChangesCursor&&) noexcept;
  ChangesCursor& operator=(ChangesCursor&&) noexcept;

  /// Examines a bounded number of changes, about a megabyte of documents at most, and gives up to `max_rows`
  /// rows. Throws Error "not_found" once the database is deleted, "unauthorized" or "forbidden" once the user
  /// has lost access, and what the filter throws; the position then stays where it was.
  ChangesBatch next(size_t max_rows = SIZE_MAX);

  /// Whether the last call of `next` left nothing more to give at that moment.
  bool is_caught_up() const;
  /// Whether no row will ever follow: the limit is reached, or a descending feed is at its end.
  bool is_finished() const;

  /// Where to resume. It is never past a matching row that has not been given.
  Sequence position() const;
  /// The position as a sequence_text. It goes back to the start when a member has gained access.
  std::string last_seq() const;
  /// The same for a row of the last batch.
  std::string sequence_text(Sequence sequence) const;
  /// How many changes are left to examine. For a restricted member the count stops at some thousands.
  uint64_t pending() const;

  /// Calls `listener` when `next` may have news, or would throw. See DocumentStore::watch.
  [[nodiscard]] Subscription watch(std::function<void()> listener) const;

  /// Appends one row of a batch as CouchDB's JSON.
  void append_row(Payload& out, const ChangesBatch& batch, size_t index) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice
