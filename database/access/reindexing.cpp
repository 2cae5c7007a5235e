#include "database/access/reindexing.hpp"

#include "database/access/access_rule.hpp"
#include "database/folder.hpp"
#include "engine/access/access_index.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

using Clock = std::chrono::steady_clock;

// A slow function must not keep a better one, or a shutdown, waiting.
constexpr std::chrono::milliseconds time_per_step{100};
constexpr std::chrono::seconds pause_after_failure{30};

/// Labels those of the documents that are out of date, until the deadline. Returns how many it has passed.
size_t relabel(const Database& database, const DocumentReader& reader, std::span<const std::string_view> ids,
               Clock::time_point deadline, Relabelling& out) {
  const std::shared_ptr<const AccessRule> rule = access_rule_at(database, reader);
  if (!rule) return ids.size();
  out.rule = rule->number;
  auto records = reader.records(ids);
  for (std::optional<DocumentRecord>& record : records) {
    if (record && DocumentAccess::decode(record->access).rule == rule->number) record.reset();
  }
  Labeller labeller(database.folder().scripts(), *rule);
  labeller.read_ahead(reader, ids, records);
  for (size_t index = 0; index < ids.size(); ++index) {
    if (!records[index]) continue;
    Relabelled& done =
        out.documents.emplace_back(Relabelled{std::string(ids[index]), records[index]->sequence});
    if (!is_design_id(done.id)) done.labels = labeller.labels_of(reader, done.id, *records[index]);
    if (Clock::now() >= deadline) return index + 1;
  }
  return ids.size();
}

}  // namespace

void Reindexing::request(const std::string& database, std::chrono::milliseconds delay) {
  const auto take_step = [this, database] {
    try {
      const std::optional<Database> found = folder_.find(database);
      if (found && step(*found)) request(database);
    } catch (const Error& error) {
      if (error.name() == "not_found") return;
      write_log(LogLevel::warning,
                concat("Indexing access in ", database, " failed, and will be tried again: ", error.what()));
      request(database, pause_after_failure);
    }
  };
  queue_.post(take_step, delay);
}

bool Reindexing::step(const Database& database) {
  const std::lock_guard turn(turns_[database.store().identity().space % turns_.size()]);
  std::optional<DocumentReader> reader = database.store().read();
  const DatabaseState state = reader->state();
  if (state.access_backlog_seq == 0) return false;

  const size_t wanted = reader->batch_size();
  const std::vector<DocumentHead> heads = reader->changes(state.access_indexed_seq, wanted);
  std::vector<std::string_view> ids;
  for (const DocumentHead& head : heads) ids.emplace_back(head.id);
  Relabelling work{.rule = state.access_rule, .from = state.access_indexed_seq};
  const size_t passed = relabel(database, *reader, ids, Clock::now() + time_per_step, work);
  work.through = passed == heads.size() && passed < wanted ? state.update_seq : heads[passed - 1].sequence;
  // After a failed write, the store is mended only while nobody reads.
  reader.reset();
  database.store().relabel(work);
  return true;
}

DocumentReader Reindexing::finish(const Database& database) {
  for (;; step(database)) {
    DocumentReader reader = database.store().read();
    if (reader.state().access_backlog_seq == 0) return reader;
  }
}

void Reindexing::refresh(const Database& database, std::span<const std::string_view> ids) {
  Relabelling work;
  relabel(database, database.store().read(), ids, Clock::time_point::max(), work);
  if (!work.documents.empty()) database.store().relabel(work);
}

}  // namespace coppice
