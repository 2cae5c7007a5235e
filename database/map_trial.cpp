#include "database/map_trial.hpp"

#include <algorithm>
#include <chrono>

#include "database/folder.hpp"
#include "database/map_reduce.hpp"
#include "support/json_writer.hpp"
#include "views/script/functions.hpp"

namespace coppice {
namespace {

using Clock = std::chrono::steady_clock;

// Somebody is waiting to read the rows, perhaps between keystrokes.
constexpr std::chrono::seconds time_allowed{1};
constexpr int64_t default_rows = 100;
constexpr int64_t most_rows = 1000;
constexpr size_t most_row_bytes = size_t{4} << 20;
constexpr size_t most_failures = 10;
constexpr size_t longest_failure = 1000;
constexpr size_t documents_per_read = 256;

DesignDocument design_for(JsonView request) {
  if (!request["map"].is_string()) throw bad_request("`map` must be a function, as a string.");
  const auto or_empty = [](JsonView value) { return value.exists() ? value : JsonView::trusted("{}"); };
  const Json views =
      json_object({{"lib", or_empty(request["lib"])}, {"trial", json_object({{"map", request["map"]}})}});
  return DesignDocument::parse(
      {.id = concat(design_prefix, "trial"),
       .body = json_object({{"views", views}, {"options", or_empty(request["options"])}}).text()});
}

size_t row_limit(JsonView limit) {
  const int64_t rows = limit.exists() ? limit.integer().value_or(0) : default_rows;
  if (rows < 1 || rows > most_rows) throw bad_request(concat("`limit` must be from 1 to ", most_rows, '.'));
  return rows;
}

class Trial {
 public:
  Trial(const Database& database, JsonView request)
      : limit_(row_limit(request["limit"])),
        design_(design_for(request)),
        scripts_(database.folder().scripts().limits()),
        function_(scripts_, design_, design_.views.front()) {}

  MapTrial run(const DocumentReader& reader, IdRange range) && {
    while (examine_page(reader, range)) {
    }
    std::stable_sort(result_.rows.begin(), result_.rows.end(),
                     [&](const TrialRow& one, const TrialRow& other) {
                       return std::is_lt(collate(one.key, other.key, design_.views.front().collation));
                     });
    return std::move(result_);
  }

 private:
  bool is_spent() const {
    const bool is_late = result_.examined > 0 && Clock::now() > deadline_;
    return is_stopped_ || is_late || is_full();
  }
  bool is_full() const { return result_.rows.size() >= limit_ || row_bytes_ >= most_row_bytes; }

  /// Whether there may be more to do.
  bool examine_page(const DocumentReader& reader, IdRange& range) {
    const auto heads = reader.list(range, std::min(documents_per_read, reader.batch_size()));
    const std::vector<Document> documents = reader.load_winners(heads);
    for (size_t index = 0; index < heads.size(); ++index) {
      if (is_design_id(heads[index].id) && !design_.include_design) continue;
      if (is_spent()) {
        result_.next = heads[index].id;
        return false;
      }
      examine(heads[index], documents[index]);
    }
    if (!heads.empty()) range.resume_after(heads.back().id);
    return !heads.empty();
  }

  void examine(const DocumentHead& head, const Document& document) {
    ++result_.examined;
    try {
      for (const EmittedRow& row : function_.map(document, mapped_members(head, design_))) {
        if (is_full()) break;
        row_bytes_ += head.id.size() + row.key.text().size() + row.value.text().size();
        result_.rows.push_back({head.id, Json(row.key), Json(row.value)});
      }
      if (function_.fault()) fail(head.id, *function_.fault());
    } catch (const Error& error) {
      // A function that never ends is one of the things that a trial is there to find.
      if (error.name() != "os_process_error") throw;
      fail(head.id, error.reason());
      is_stopped_ = true;
    }
  }

  void fail(const std::string& id, std::string_view reason) {
    if (++result_.failed <= most_failures)
      result_.failures.push_back({id, std::string(reason.substr(0, longest_failure))});
  }

  const size_t limit_;
  const DesignDocument design_;
  /// Its own, so that drafts do not push the functions of real views out of the folder's.
  ScriptPool scripts_;
  MapFunction function_;
  const Clock::time_point deadline_ = Clock::now() + time_allowed;
  MapTrial result_;
  size_t row_bytes_ = 0;
  bool is_stopped_ = false;
};

}  // namespace

void TrialRow::write_json(JsonWriter& writer) const {
  writer.begin_object().field("id", id).field("key", key.view()).field("value", value.view()).end_object();
}

void TrialFailure::write_json(JsonWriter& writer) const {
  writer.begin_object().field("id", id).field("reason", reason).end_object();
}

void MapTrial::write_json(JsonWriter& writer) const {
  writer.begin_object().field("examined", examined).field("failed", failed).field("failures", failures);
  if (next) writer.field("next", *next);
  writer.field("rows", rows).end_object();
}

MapTrial try_map(const Database& database, JsonView request) {
  database.require_admin();
  database.require_listing();
  const JsonView start = request["start_id"];
  if (start.exists() && !start.is_string()) throw bad_request("`start_id` must be a string.");
  try {
    return Trial(database, request).run(database.store().read(), {.begin = start.string()});
  } catch (const Error& error) {
    // As when a design document is saved, code that reaches a limit while it loads does not compile.
    if (error.name() != "os_process_error") throw;
    throw Error("compilation_error", error.reason());
  }
}

}  // namespace coppice
