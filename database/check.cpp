#include "database/check.hpp"

#include <set>

#include "database/folder.hpp"
#include "database/views.hpp"
#include "engine/storage_check.hpp"
#include "views/index/index_check.hpp"

namespace coppice {
namespace {

std::vector<IndexDefinitionPtr> distinct_indexes(const Database& database) {
  std::vector<IndexDefinitionPtr> definitions = index_definitions(database);
  std::set<std::string> seen;
  // One with no rows only keeps the index of a native view that has not been defined yet.
  std::erase_if(definitions, [&](const IndexDefinitionPtr& index) {
    return !index->row_source || !seen.insert(index->signature).second;
  });
  return definitions;
}

bool is_damage(const Error& error) { return error.name() == "corruption" || error.name() == "io_error"; }

}  // namespace

struct DatabaseCheck::State {
  /// False once the index is done with.
  bool step_index(const IndexDefinitionPtr& definition) {
    try {
      if (!index) index.emplace(database.folder().indexes(), database.store(), definition);
      return index->step(report);
    } catch (const Error& error) {
      if (!is_damage(error) && error.name() != "os_process_error") throw;
      report.add({"index", "",
                  concat("The index of ", definition->design_id, " cannot be verified. ", error.what())});
      return false;
    }
  }

  Database database;
  CheckReport report;
  std::unique_ptr<StorageCheck> storage;
  std::vector<IndexDefinitionPtr> definitions;
  size_t indexes_done = 0;
  std::optional<IndexCheck> index;
};

DatabaseCheck::DatabaseCheck(Database database) : state_(new State{.database = std::move(database)}) {
  state_->database.require_admin();
  state_->storage =
      std::make_unique<StorageCheck>(state_->database.folder().engine(), state_->database.store().identity());
  try {
    state_->definitions = distinct_indexes(state_->database);
  } catch (const Error& error) {
    if (!is_damage(error)) throw;
    state_->report.add({"index", "", "The design documents cannot be read. " + error.reason()});
  }
}

DatabaseCheck::~DatabaseCheck() = default;

bool DatabaseCheck::step() {
  State& state = *state_;
  if (state.storage) {
    if (!state.storage->step(state.report)) state.storage.reset();
  } else if (!state.step_index(state.definitions[state.indexes_done])) {
    state.index.reset();
    ++state.indexes_done;
  }
  return state.storage || state.indexes_done < state.definitions.size();
}

double DatabaseCheck::progress() const {
  const State& state = *state_;
  const double parts_done = state.storage ? state.storage->progress()
                                          : static_cast<double>(1 + state.indexes_done) +
                                                (state.index ? state.index->progress() : 0);
  return parts_done / static_cast<double>(1 + state.definitions.size());
}

const CheckReport& DatabaseCheck::report() const { return state_->report; }

}  // namespace coppice
