#include "database/live_query.hpp"

#include <mutex>
#include <variant>

#include "database/access/access_rule.hpp"
#include "database/find.hpp"
#include "database/folder.hpp"
#include "database/live/document_watchers.hpp"
#include "database/view_cursors.hpp"
#include "database/views.hpp"
#include "support/digest.hpp"
#include "views/index/row_watchers.hpp"

namespace coppice {
namespace {

/// What the watchers keep for each id, besides its text.
constexpr size_t bytes_per_watched_id = 96;

/// Gathers a result, and the ids of the documents whose changes no other watch would notice.
class Gathering {
 public:
  explicit Gathering(std::string_view member) : text_(concat("{\"", member, "\":[")) {}

  void require_room(uint64_t bytes) const {
    if (text_.size() + bytes <= max_live_result_bytes && id_bytes_ <= max_live_result_bytes) return;
    throw Error("too_large", concat("The result of a live query may take at most ", max_live_result_bytes,
                                    " bytes. Narrow the query, or give it a limit."));
  }
  /// Append one value to it.
  std::string& next_item() { return text_.ends_with('[') ? text_ : text_ += ','; }
  void depend_on(std::string id) {
    id_bytes_ += id.size() + bytes_per_watched_id;
    ids_.push_back(std::move(id));
  }

  Json take_result() { return Json::trusted(std::move(text_ += "]}")); }
  std::vector<std::string> take_ids() { return std::move(ids_); }

 private:
  std::string text_;
  std::vector<std::string> ids_;
  size_t id_bytes_ = 0;
};

/// Its index tells which rows have changed, and a document's rows change with it. That leaves only the
/// documents that rows link to.
struct LiveView {
  IndexDefinitionPtr prepare(const Database& database, const DatabaseState& as_of, Alarm& alarm) {
    query.freshness = Freshness::current;
    query.as_of = as_of;
    ViewRanges wanted = view_ranges(database, design_id, view, query);
    if (!rows || !rows->is_of(*wanted.definition, wanted.view)) {
      rows = std::make_unique<RowWatch>(database.folder().indexes().watchers(), database.shared_store(),
                                        wanted.definition, wanted.view, std::move(wanted.ranges),
                                        [&alarm] { alarm.raise(); });
      // The index was not made to follow commits that came before the watch.
      if (database.store().state().update_seq > as_of.update_seq) alarm.raise();
    }
    return awaited_index(database, design_id, view, query);
  }

  Gathering run(const Database& database) const {
    Gathering result("rows");
    for (const RowCursorPtr cursor = query_view(database, design_id, view, query); cursor->has_next();) {
      Payload payload;
      cursor->append_next(payload);
      result.require_room(payload.size());
      const std::string row = payload.read_all();
      result.next_item() += row;
      if (!query.include_docs) continue;
      const JsonView link = JsonView::trusted(row)["value"]["_id"];
      if (link.is_string()) result.depend_on(link.string());
    }
    return result;
  }

  std::string design_id;
  std::string view;
  ViewQuery query;
  std::unique_ptr<RowWatch> rows;
};

/// Only a document that matches, or was in the result or skipped before it, can change the result.
struct LiveFind {
  IndexDefinitionPtr prepare(const Database& database, const DatabaseState& state, Alarm& /*alarm*/) {
    as_of = state;
    return FindCursor(database, with_every_id()).awaited_index();
  }

  Gathering run(const Database& database) const {
    Gathering result("docs");
    uint64_t seen = 0;
    for (FindCursor cursor(database, with_every_id()); !cursor.is_done();) {
      cursor.read([&](JsonView document) {
        result.depend_on(document["_id"].string());
        if (++seen > query.skip) append(result.next_item(), document);
        result.require_room(0);
      });
    }
    return result;
  }

  void append(std::string& out, JsonView document) const {
    if (query.projection.is_whole()) {
      out += document.text();
    } else {
      query.projection.append(out, document);
    }
  }

  mango::FindQuery with_every_id() const {
    mango::FindQuery whole = query;
    whole.projection = {};
    whole.skip = 0;
    whole.limit = query.limit == 0 ? 0 : query.limit + std::min(query.skip, UINT64_MAX - query.limit);
    whole.update = true;
    whole.stale = false;
    whole.as_of = as_of;
    return whole;
  }

  mango::FindQuery query;
  DatabaseState as_of;
};

/// Shared with the thread that updates an index, which may finish after the query has gone.
struct Progress {
  Alarm alarm;
  std::atomic<bool> awaits_index = false;
  /// Belongs to that thread while `awaits_index` is set.
  std::optional<Error> failure;
};

}  // namespace

struct LiveQuery::State {
  State(Database opened, std::variant<LiveView, LiveFind> given)
      : database(std::move(opened)),
        subject(std::move(given)),
        documents(database.folder().watched_databases().watchers_of(database.shared_store()), progress->alarm,
                  std::holds_alternative<LiveFind>(subject) ? &std::get<LiveFind>(subject).query : nullptr) {}

  /// A document can come into a member's sight, or leave it, while its rows stay the same.
  void watch_access() {
    if (access || !database.is_restricted()) return;
    access =
        database.store().watch(principals_of(database.user()), [&alarm = progress->alarm] { alarm.raise(); });
  }

  /// Watches are in place before anything is read, so no change falls between them.
  bool await_index() {
    const IndexDefinitionPtr index =
        std::visit([&](auto& live) { return live.prepare(database, *as_of, progress->alarm); }, subject);
    if (!index) return false;
    progress->awaits_index = true;
    database.folder().indexes().update_async(database.store(), index,
                                             [shared = progress](const std::optional<Error>& failure) {
                                               shared->failure = failure;
                                               shared->awaits_index = false;
                                               shared->alarm.signal.notify();
                                             });
    return true;
  }

  std::optional<LiveResult> run() {
    const Sequence sequence = std::exchange(as_of, std::nullopt)->update_seq;
    Gathering gathered = std::visit([&](const auto& live) { return live.run(database); }, subject);
    // Ids are known only now, so a change to a new one may have passed already.
    if (documents.set_ids(gathered.take_ids()) && database.store().read().state().update_seq != sequence) {
      progress->alarm.raise();
    }
    LiveResult result{gathered.take_result(), sequence};
    std::string hash = digest(DigestKind::sha256, result.json.text());
    if (hash == last_hash) return std::nullopt;
    last_hash = std::move(hash);
    return result;
  }

  const Database database;
  const std::shared_ptr<Progress> progress = std::make_shared<Progress>();
  std::variant<LiveView, LiveFind> subject;
  DocumentWatch documents;
  std::optional<Subscription> access;
  /// What the result under way must cover. It stays put, so that endless writes cannot keep a result away.
  std::optional<DatabaseState> as_of;
  std::string last_hash;
};

LiveQuery::LiveQuery(Database database, std::string design_id, std::string view, ViewQuery query) {
  check_view_query(database, design_id, view, query);
  state_ = std::make_unique<State>(std::move(database),
                                   LiveView{std::move(design_id), std::move(view), std::move(query)});
}

LiveQuery::LiveQuery(Database database, mango::FindQuery query) {
  const FindCursor checked(database, query);
  state_ = std::make_unique<State>(std::move(database), LiveFind{std::move(query)});
}

LiveQuery::~LiveQuery() = default;
LiveQuery::LiveQuery(LiveQuery&&) noexcept = default;
LiveQuery& LiveQuery::operator=(LiveQuery&&) noexcept = default;

Subscription LiveQuery::watch(std::function<void()> listener) {
  return state_->progress->alarm.signal.subscribe(std::move(listener));
}

std::optional<LiveResult> LiveQuery::next() {
  State& state = *state_;
  Progress& progress = *state.progress;
  if (state.database.store().is_deleted()) throw missing_database();
  state.database.require_member();
  state.watch_access();
  if (progress.awaits_index) return std::nullopt;
  if (progress.failure) throw Error(*progress.failure);

  const bool has_waited = state.as_of.has_value();
  if (!has_waited) {
    if (!progress.alarm.lower()) return std::nullopt;
    // The watchers read snapshots, which may be a moment ahead of DocumentStore::state.
    state.as_of = state.database.store().read().state();
  }
  if (state.await_index()) return std::nullopt;
  std::optional<LiveResult> result = state.run();
  // The word of a change during the wait was taken for the end of the wait.
  if (has_waited && progress.alarm.is_raised()) progress.alarm.signal.notify();
  return result;
}

}  // namespace coppice
