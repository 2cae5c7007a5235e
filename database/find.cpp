#include "database/find.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "database/find_source.hpp"
#include "database/folder.hpp"
#include "database/mango_indexes.hpp"
#include "database/partition.hpp"
#include "views/index/index_set.hpp"

namespace coppice {
namespace {

// A quick read loads up to this many documents, and tries this many conditions on each.
constexpr uint64_t max_quick_documents = 200;
constexpr size_t max_quick_conditions = 32;
// Warn when more documents than this are examined for each result.
constexpr uint64_t scan_warning_ratio = 10;

/// A regular expression counts as too many.
size_t cost_of(const mango::Condition& condition) {
  size_t cost = condition.regex ? max_quick_conditions + 1 : 1;
  for (const mango::Condition& child : condition.children) cost += cost_of(child);
  return cost;
}

std::shared_ptr<const MangoIndexes> checked_indexes(const Database& database, const mango::FindQuery& query) {
  database.require_listing();
  if (query.partition && !database.is_partitioned())
    throw bad_request("partition specified on non-partitioned db");
  if (query.partition) check_partition(database, *query.partition);
  return mango_indexes(database);
}

}  // namespace

struct FindCursor::State {
  State(Database opened, mango::FindQuery given)
      : database(std::move(opened)),
        query(std::move(given)),
        indexes(checked_indexes(database, query)),
        plan(query, indexes->indexes, database.is_partitioned()) {}

  uint64_t wanted() const { return query.skip - skipped + query.limit - returned; }
  Freshness freshness() const { return query.update && !query.stale ? Freshness::current : Freshness::stale; }
  const IndexDefinitionPtr& definition() const {
    return indexes->definitions[plan.index() - indexes->indexes.data()];
  }

  /// `open_index` gives nothing to leave the source unopened.
  void open(FunctionRef<std::optional<VisibleIndex>()> open_index) {
    if (plan.index() == nullptr) {
      source = FindSource::by_id(database, query, plan);
      return;
    }
    DocumentReader reader = database.store().read();
    std::optional<VisibleIndex> index = open_index();
    if (index) source = FindSource::by_index(database, query, plan, std::move(reader), std::move(*index));
  }

  /// An index that is found damaged is built anew. So start again, once, if nothing has been given yet.
  std::vector<FindSource::Match> next_matches() try {
    return source->next(wanted());
  } catch (const Error& error) {
    if (error.name() != "corruption" || returned > 0 || std::exchange(has_restarted, true)) throw;
    source.reset();
    skipped = 0;
    return {};
  }

  void step(FunctionRef<void(JsonView)> visit) {
    std::vector<FindSource::Match> matches = next_matches();
    const size_t to_skip = std::min<uint64_t>(query.skip - skipped, matches.size());
    skipped += to_skip;
    if (to_skip == matches.size()) return;

    std::string whole;
    std::string part;
    for (const FindSource::Match& match : std::span(matches).subspan(to_skip)) {
      whole.clear();
      append_document(whole, match.document, {.extra_members = match.annotations});
      if (!query.projection.is_whole()) {
        part.clear();
        query.projection.append(part, JsonView::trusted(whole));
      }
      visit(JsonView::trusted(query.projection.is_whole() ? whole : part));
      ++returned;
    }
    last_position = std::move(matches.back().position);
  }

  std::string bookmark() const {
    if (returned == 0) return query.bookmark ? query.bookmark->text() : "nil";
    return mango::Bookmark{plan.index() != nullptr ? mango::Bookmark::index_tag(plan.index()->signature) : "",
                           last_position}
        .text();
  }

  uint64_t examined() const { return source ? source->examined() : 0; }

  Json statistics() const {
    const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - started;
    return json_object({{"total_keys_examined", 0},
                        {"total_docs_examined", query.r == 1 ? examined() : 0},
                        {"total_quorum_docs_examined", query.r == 1 ? 0 : examined()},
                        {"results_returned", returned},
                        {"execution_time_ms", elapsed.count()}});
  }

  std::string warning() const {
    std::vector<std::string> lines = plan.warnings();
    if (examined() > scan_warning_ratio * std::max<uint64_t>(returned, 1)) {
      lines.emplace_back(
          "The number of documents examined is high in proportion to the number of results returned. "
          "Consider adding a more specific index to improve this.");
    }
    std::string text;
    for (const std::string& line : lines) text += concat(text.empty() ? "" : "\n", line);
    return text;
  }

  const std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
  const Database database;
  const mango::FindQuery query;
  const std::shared_ptr<const MangoIndexes> indexes;
  const mango::Plan plan;
  std::unique_ptr<FindSource> source;
  uint64_t skipped = 0;
  uint64_t returned = 0;
  std::string last_position;
  bool has_restarted = false;
};

FindCursor::FindCursor(Database database, mango::FindQuery query)
    : state_(std::make_unique<State>(std::move(database), std::move(query))) {}

FindCursor::~FindCursor() = default;
FindCursor::FindCursor(FindCursor&&) noexcept = default;
FindCursor& FindCursor::operator=(FindCursor&&) noexcept = default;

void FindCursor::read(FunctionRef<void(JsonView)> visit) {
  State& state = *state_;
  if (!is_done() && !state.source) {
    state.open([&] {
      return retry_after_damage([&] {
        return VisibleIndex::read(state.database, state.definition(), state.freshness(), state.query.as_of);
      });
    });
  }
  if (!is_done()) state.step(visit);
}

void FindCursor::read_if_quick(FunctionRef<void(JsonView)> visit) {
  State& state = *state_;
  if (is_done() || state.source || state.wanted() > max_quick_documents) return;
  if (cost_of(state.query.selector.root()) > max_quick_conditions || state.database.is_restricted()) return;
  state.open([&] {
    std::optional<IndexReader> index = state.database.folder().indexes().try_read(
        state.database.store(), *state.definition(), state.freshness(), state.query.as_of);
    return index ? std::optional(VisibleIndex(std::move(*index))) : std::nullopt;
  });
  if (state.source) read(visit);
}

bool FindCursor::is_done() const {
  const State& state = *state_;
  return state.returned == state.query.limit ||
         (state.source ? state.source->is_exhausted() : state.plan.is_empty());
}

IndexDefinitionPtr FindCursor::awaited_index() const {
  const State& state = *state_;
  if (is_done() || state.source || !state.plan.index() || state.freshness() != Freshness::current)
    return nullptr;
  const IndexSet& set = state.database.folder().indexes();
  return set.covers(state.database.store(), *state.definition(), state.query.as_of) ? nullptr
                                                                                    : state.definition();
}

Json FindCursor::summary() const {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("bookmark", state_->bookmark());
  if (state_->query.execution_stats) writer.field("execution_stats", state_->statistics().view());
  if (const std::string warning = state_->warning(); !warning.empty()) writer.field("warning", warning);
  writer.end_object();
  return Json::trusted(std::move(text));
}

Json FindCursor::explain() const { return state_->plan.explain(state_->database.name()); }

}  // namespace coppice
