#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "database/database.hpp"
#include "views/mango/find_query.hpp"
#include "views/view_query.hpp"

namespace coppice {

/// A result is made and held whole, so there is a limit: room for two of the largest documents.
inline constexpr size_t max_live_result_bytes = 16 << 20;

struct LiveResult {
  /// `{"rows":[…]}` for a view, and `{"docs":[…]}` for a selector.
  Json json;
  /// It covers the database's changes up to this one, at least.
  Sequence sequence = 0;
};

/// A query whose result is given again whenever it changes, through a local write or through sync. Nothing is
/// queued, so a slow reader only skips results. While idle it holds no thread and no snapshot. One thread at
/// a time may use it.
///
///     LiveQuery balance(database, "_design/ledger", "balance", query);
///     const Subscription subscription = balance.watch(wake_my_thread);
///     for (;; sleep_until_woken()) {
///       if (const auto result = balance.next()) show(result->json);
///     }
class LiveQuery {
 public:
  /// `design_id` is a whole id. The query's freshness is ignored. Throws as check_view_query does.
  LiveQuery(Database database, std::string design_id, std::string view, ViewQuery query);
  /// Throws as FindCursor's constructor does.
  LiveQuery(Database database, mango::FindQuery query);
  ~LiveQuery();
  LiveQuery(LiveQuery&&) noexcept;
  LiveQuery& operator=(LiveQuery&&) noexcept;

  /// Calls `listener` when `next` may have something new. It runs on one of our threads, under a lock, so it
  /// must only pass the word on. Subscribe first, then call `next`.
  [[nodiscard]] Subscription watch(std::function<void()> listener);

  /// The current result, unless it is the one that was given last. It never waits for an index: it gives
  /// nothing, even at the first call, and the listener is called when the index is ready.
  ///
  /// An Error ends the query: "not_found" once the view or the database is gone, "unauthorized" or
  /// "forbidden" once the user has lost access, "too_large" past max_live_result_bytes, or what the plain
  /// query throws.
  std::optional<LiveResult> next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice
