#include "database/changes.hpp"

#include <algorithm>
#include <utility>

#include "database/access/member_changes.hpp"
#include "database/access/reindexing.hpp"
#include "database/change_filter.hpp"
#include "database/change_source.hpp"
#include "database/folder.hpp"
#include "database/info.hpp"
#include "database/position_map.hpp"
#include "database/sequence_text.hpp"
#include "engine/engine.hpp"

namespace coppice {
namespace {

// Rows without their documents: a few hundred kilobytes.
constexpr size_t max_page_size = 2048;
// A filter's page starts here, or at the rows wanted, and doubles while it finds too few.
constexpr size_t first_filtered_page_size = 32;
// CouchDB counts `seq_interval` down from the limit, which is this by default. Clients rely on which rows
// that picks.
constexpr uint64_t nominal_limit = 1'000'000'000'000'000;

std::optional<std::vector<std::string>> take_ids(ChangesFilter& filter) {
  auto* ids = std::get_if<IdsFilter>(&filter);
  return ids != nullptr ? std::optional(std::move(ids->ids)) : std::nullopt;
}

void check_access(const Database& database) {
  if (database.store().is_deleted()) throw missing_database();
  database.require_member();
  database.require_listing();
}

}  // namespace

std::string sequence_text(const DocumentStore& store, Sequence sequence) {
  return concat(sequence, '-', store.identity().instance);
}

std::string sequence_text(const Database& database, Sequence sequence) {
  std::string text = sequence_text(database.store(), sequence);
  if (!database.is_restricted()) return text;
  FeedHistory history(database, {}, FeedHistory::Withdrawals::off);
  history.follow(ReadFilter(database), sequence, sequence);
  return text + history.suffix(database);
}

Sequence parse_since(const DocumentStore& store, std::string_view since) {
  const std::optional<std::string> translated = translate_since(store, since);
  if (translated) since = *translated;
  const std::string& instance = store.identity().instance;
  const Sequence parsed = parse_sequence_text(since, instance, store.state().update_seq);
  if (parsed > 0 || since.find(instance) == std::string_view::npos) return parsed;
  // A reader sees a commit a moment before state() does, and its sequence is not from the future.
  return parse_sequence_text(since, instance, store.read().state().update_seq);
}

Json filter_request(const Database& database, JsonView query) {
  return json_object({{"query", query.is_object() ? query : JsonView::trusted("{}")},
                      {"userCtx", database.user_context().view()},
                      {"secObj", database.security()->json()},
                      {"info", database_info(database).view()}});
}

struct ChangesCursor::State {
  State(Database opened, ChangesOptions given)
      : database(std::move(opened)),
        options(std::move(given)),
        source(options.direction, take_ids(options.filter)),
        history(database, is_descending() ? "" : options.since,
                options.withdrawals && !is_descending() ? FeedHistory::Withdrawals::on
                                                        : FeedHistory::Withdrawals::off) {
    if (const auto* selector = std::get_if<Selector>(&options.filter)) source.narrow(database, *selector);
  }

  bool is_descending() const { return options.direction == Direction::descending; }
  uint64_t rows_left() const { return options.limit.value_or(UINT64_MAX) - rows_given; }

  size_t page_size(const DocumentReader& reader, size_t wanted) const {
    const bool loads = options.include_docs || ChangeFilter::reads_documents(options.filter);
    const size_t most = loads ? std::min(max_page_size, reader.batch_size()) : max_page_size;
    const bool filtered = !std::holds_alternative<std::monostate>(options.filter);
    return std::min(most, filtered ? std::max(wanted, filtered_page_size) : wanted);
  }

  /// A member who has come to the backlog of a new access function lends a hand, rather than wait.
  DocumentReader open_reader() const {
    DocumentReader reader = database.store().read();
    if (!database.is_restricted() || reader.state().access_backlog_seq == 0) return reader;
    if (is_descending()) return database.folder().reindexing().finish(database);
    if (from < reader.state().access_indexed_seq) return reader;
    database.folder().reindexing().step(database);
    return database.store().read();
  }

  /// Keeps up with changes in what the user may see.
  void follow(const ReadFilter& access, Sequence latest) {
    const Sequence resumed = history.follow(access, from, latest);
    if (!is_descending()) from = resumed;
    if (access.access_rule() || !std::exchange(watches_principals, false)) return;
    commits = database.store().watch([signal = news] { signal.notify(); });
  }

  MemberPage read(const DocumentReader& reader, const ReadFilter& access, size_t count) {
    if (!access.access_rule()) return {source.read(reader, from, count)};
    MemberPage found = read_member_changes(reader, access, history, from, count, options.direction);
    source.keep_listed(found.page.heads);
    return found;
  }

  /// Fills `rows`, and leaves in `heads` only those that gave one. Returns the last sequence examined if that
  /// was not the end of the page.
  std::optional<Sequence> select(const DocumentReader& reader, std::vector<DocumentHead>& heads,
                                 size_t wanted, std::vector<Change>& rows) const {
    ChangeFilter filter(database, reader, options, heads);
    std::optional<Sequence> stopped_at;
    rows.reserve(std::min(wanted, heads.size()));
    for (size_t i = 0; i < heads.size(); ++i) {
      DocumentHead& head = heads[i];
      const Sequence sequence = head.sequence;
      if (std::vector<Revision> revisions = filter.select(head); !revisions.empty()) {
        rows.push_back({head.id, sequence, head.winner().deleted, std::move(revisions)});
        if (rows.size() <= i) heads[rows.size() - 1] = std::move(head);
      }
      // A feed that reaches its limit ends at its last row, however the pages fell.
      if (rows.size() == rows_left() ||
          (i + 1 < heads.size() && (rows.size() == wanted || filter.is_spent()))) {
        stopped_at = sequence;
        break;
      }
    }
    heads.resize(rows.size());
    return stopped_at;
  }

  Database database;
  ChangesOptions options;
  ChangeSource source;
  FeedHistory history;
  /// What follows the instance in the last batch's sequences, and in the position's.
  std::string row_suffix;
  std::string suffix;
  /// A restricted member's listeners hear this, and it hears their documents' commits, until they are
  /// promoted.
  Signal news;
  Subscription commits;
  bool watches_principals = false;
  /// The next change is the first after this, in the feed's direction.
  Sequence from = 0;
  Sequence position = 0;
  uint64_t rows_given = 0;
  size_t filtered_page_size = first_filtered_page_size;
  bool at_end = false;
};

ChangesCursor::ChangesCursor(Database database, ChangesOptions options)
    : state_(std::make_unique<State>(std::move(database), std::move(options))) {
  State& state = *state_;
  check_access(state.database);
  ChangeFilter::check(state.database, state.options.filter);
  if (state.options.seq_interval == 0) throw bad_request("invalid_seq_interval");
  if (state.is_descending()) {
    state.position = state.database.store().state().update_seq;
    state.from = state.position + 1;
  } else {
    state.from = state.history.start();
  }
  state.follow(ReadFilter(state.database), state.database.store().state().update_seq);
  if (!state.is_descending()) state.position = state.from;
  state.suffix = state.history.suffix(state.database);
}

ChangesCursor::~ChangesCursor() = default;
ChangesCursor::ChangesCursor(ChangesCursor&&) noexcept = default;
ChangesCursor& ChangesCursor::operator=(ChangesCursor&&) noexcept = default;

ChangesBatch ChangesCursor::next(size_t max_rows) {
  State& state = *state_;
  check_access(state.database);
  ChangesBatch batch{.rows_before = state.rows_given};
  const size_t wanted = std::min<uint64_t>(max_rows, state.rows_left());
  if (is_finished() || wanted == 0) return batch;

  const DocumentReader& reader = batch.reader.emplace(state.open_reader());
  const ReadFilter access(state.database, reader);
  state.follow(access, reader.state().update_seq);
  auto [page, withdrawals] = state.read(reader, access, state.page_size(reader, wanted));
  const std::optional<Sequence> stopped_at = state.select(reader, page.heads, wanted, batch.rows);
  if (state.options.include_docs) {
    batch.documents = IncludedDocuments(state.database, reader, page.heads, *state.options.include_docs);
  }

  state.rows_given += batch.rows.size();
  state.at_end = page.is_last && !stopped_at;
  state.from = stopped_at.value_or(page.reached);
  for (Withdrawal& withdrawal : withdrawals) {
    if (withdrawal.sequence <= state.from) batch.withdrawn.push_back(std::move(withdrawal.id));
  }
  state.suffix = state.row_suffix = state.history.suffix(state.database);
  if (state.at_end && !state.history.earlier().empty()) {
    state.history.forget_earlier();
    state.suffix = state.history.suffix(state.database);
  }
  if (!state.is_descending()) {
    state.position = state.from;
  } else if (!batch.rows.empty()) {
    state.position = batch.rows.back().sequence;
  }
  if (batch.rows.size() < wanted)
    state.filtered_page_size = std::min(max_page_size, state.filtered_page_size * 2);
  return batch;
}

bool ChangesCursor::is_caught_up() const { return state_->at_end || is_finished(); }

bool ChangesCursor::is_finished() const {
  return state_->rows_left() == 0 || (state_->is_descending() && state_->at_end);
}

Sequence ChangesCursor::position() const { return state_->position; }

std::string ChangesCursor::last_seq() const {
  return coppice::sequence_text(state_->database.store(), position()) + state_->suffix;
}

std::string ChangesCursor::sequence_text(Sequence sequence) const {
  return coppice::sequence_text(state_->database.store(), sequence) + state_->row_suffix;
}

uint64_t ChangesCursor::pending() const {
  const DocumentStore& store = state_->database.store();
  if (state_->at_end || store.is_deleted()) return 0;
  if (const ReadFilter access(state_->database); access.access_rule())
    return count_member_changes(store.read(), access, state_->history, state_->from,
                                state_->options.direction);
  if (!state_->is_descending()) return store.count_changes_after(state_->from);
  const DatabaseState now = store.state();
  const uint64_t total = now.doc_count + now.deleted_count;
  return total - std::min(total, store.count_changes_after(state_->from - 1));
}

Subscription ChangesCursor::watch(std::function<void()> listener) const {
  State& state = *state_;
  const ReadFilter access(state.database);
  if (!access.access_rule()) return state.database.store().watch(std::move(listener));
  state.commits =
      state.database.store().watch(access.principals(), [signal = state.news] { signal.notify(); });
  state.watches_principals = true;
  return state.news.subscribe(std::move(listener));
}

void ChangesCursor::append_row(Payload& out, const ChangesBatch& batch, size_t index) const {
  const ChangesOptions& options = state_->options;
  const Change& row = batch.rows[index];
  std::string& text = out.text();
  const uint64_t rows_to_limit = options.limit.value_or(nominal_limit) - batch.rows_before - index;
  if (rows_to_limit % options.seq_interval == 0) {
    text += R"({"seq":")";
    append_text(text, row.sequence);
    text += '-';
    text += state_->database.store().identity().instance;
    text += state_->row_suffix;
    text += R"(","id":)";
  } else {
    text += R"({"seq":null,"id":)";
  }
  append_json_string(text, row.id);
  text += R"(,"changes":[)";
  JsonWriter changes(text);
  for (const Revision& revision : row.revisions) {
    changes.next_value() += R"({"rev":)";
    JsonWriter(text).value(revision.id);
    text += '}';
  }
  text += row.deleted ? R"(],"deleted":true)" : "]";
  if (options.include_docs) {
    text += R"(,"doc":)";
    if (options.fields.is_whole()) {
      batch.documents.append(out, index);
    } else {
      std::string document;
      batch.documents.append(document, index);
      options.fields.append(text, JsonView::trusted(document));
    }
  }
  text += '}';
}

}  // namespace coppice
