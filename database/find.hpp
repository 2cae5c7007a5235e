#pragma once

#include <memory>
#include <string_view>

#include "database/database.hpp"
#include "support/function_ref.hpp"
#include "views/index/index_definition.hpp"
#include "views/mango/find_query.hpp"

namespace coppice {

/// The result of a Mango query, read a little at a time. It pins old data. One thread at a time may use it.
///
///     FindCursor cursor(database, mango::FindQuery::parse(body));
///     while (!cursor.is_done()) cursor.read(print);
class FindCursor {
 public:
  /// Only plans. Throws Error "unauthorized", "no_usable_index", "invalid_bookmark", or as check_partition
  /// does.
  FindCursor(Database database, mango::FindQuery query);
  ~FindCursor();
  FindCursor(FindCursor&&) noexcept;
  FindCursor& operator=(FindCursor&&) noexcept;

  /// Examines about a megabyte of documents at most, and visits those that are results, perhaps none. The
  /// first call brings the index up to date, which may take long. Throws as Selector::matches does.
  void read(FunctionRef<void(JsonView document)> visit);
  /// The first read, but only if it is short and need not wait.
  void read_if_quick(FunctionRef<void(JsonView document)> visit);
  bool is_done() const;
  /// The index, if the first read would have to update it. See IndexSet::update_async.
  IndexDefinitionPtr awaited_index() const;

  /// An object with what follows the results: `bookmark`, and perhaps `execution_stats` and `warning`.
  Json summary() const;
  /// The answer to `_explain`.
  Json explain() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice
