#include "database/views.hpp"

#include <algorithm>
#include <utility>

#include "database/batched_cursor.hpp"
#include "database/folder.hpp"
#include "database/mango_indexes.hpp"
#include "database/map_reduce.hpp"
#include "database/native_views.hpp"
#include "database/partition.hpp"
#include "database/view_cursors.hpp"

namespace coppice {
namespace {

/// A quick query takes some tens of microseconds: this many rows, or an eighth as many groups, keys or
/// documents, each of which is a look-up of its own.
constexpr uint64_t max_quick_rows = 512;
constexpr uint64_t max_quick_lookups = max_quick_rows / 8;

std::vector<IndexDefinitionPtr> definitions_of(const Database& database,
                                               const std::shared_ptr<const DesignDocument>& design) {
  if (design->is_mango()) return mango_index_definitions(database, *design);
  if (design->views.empty() || design->language != DesignDocument::javascript) return {};
  return {map_reduce_definition(database.folder().scripts(), design, database.is_partitioned())};
}

/// Leaves out the second form of each Mango index, which is seldom built.
std::vector<IndexDefinitionPtr> queried_definitions_of(const Database& database,
                                                       const std::shared_ptr<const DesignDocument>& design) {
  if (!design->is_mango()) return definitions_of(database, design);
  std::vector<IndexDefinitionPtr> definitions = mango_indexes(database)->definitions;
  std::erase_if(definitions, [&](const IndexDefinitionPtr& other) { return other->design_id != design->id; });
  return definitions;
}

/// A query that has been checked against its view.
struct ViewPlan {
  ViewPlan(const Database& database, std::string_view design_id, std::string_view name,
           const ViewQuery& query) {
    if (design_id == native_design_id) {
      definition = database.folder().native_views().find(database, name);
      if (!definition) throw not_found("missing_named_view");
    } else {
      find_in_design(database, design_id, name);
    }
    // Second, since in `_users` CouchDB's refusal is that of the design document.
    database.require_listing();
    const bool has_reduce = definition->reducers[view] != nullptr;
    reduces = query.reduce.value_or(has_reduce);
    runs_script = runs_script && reduces;

    query.check(has_reduce ? ViewKind::map_reduce : ViewKind::map);
    query.check_range(definition->collation_of(view));
    check_partition_option(database, query);
    row_limit(database, query);
  }

  void find_in_design(const Database& database, std::string_view design_id, std::string_view name) {
    const std::shared_ptr<const DesignDocument> design = database.design(design_id);
    const ViewDefinition* found = design->find_view(name);
    if (!found) throw not_found("missing_named_view");
    if (design->is_mango()) {
      definition = mango_view_definition(database, *design, *found);
      if (!definition) throw not_found("missing_named_view");
    } else {
      definition = map_reduce_definition(database.folder().scripts(), design, database.is_partitioned());
      view = found - design->views.data();
    }
    runs_script = !design->is_mango() && !found->has_builtin_reduce();
  }

  void check_partition_option(const Database& database, const ViewQuery& query) const {
    if (definition->partitioned && !query.partition) {
      throw Error("query_parse_error", "`partition` parameter is mandatory for queries to this view.");
    }
    if (!definition->partitioned && query.partition) {
      throw Error("query_parse_error", "`partition` parameter is not supported in this design doc");
    }
    if (query.partition) check_partition(database, *query.partition);
  }

  /// Reads the first batch too, so that a short query fails here or not at all.
  RowCursorPtr open(const Database& database, ViewSelection selection, const ViewQuery& query) const {
    RowCursorPtr cursor = (reduces ? reduce_cursor : map_cursor)(database, std::move(selection), query);
    cursor->has_next();
    return cursor;
  }

  bool is_quick(const ViewSelection& selection, const ViewQuery& query) const {
    if (reduces && !selection.index.is_summarised(view)) return false;
    if (reduces && (query.grouping() == 0 || query.keys.exists())) return true;
    const uint64_t most = reduces || query.include_docs ? max_quick_lookups : max_quick_rows;
    const bool skips_groups = reduces && query.skip > most;
    return (query.limit <= most && !skips_groups) || selection.count_rows() <= most;
  }

  IndexDefinitionPtr definition;
  size_t view = 0;
  bool reduces = false;
  bool runs_script = false;
};

}  // namespace

RowCursorPtr query_view(const Database& database, std::string_view design_id, std::string_view view,
                        const ViewQuery& query) {
  const ViewPlan plan(database, design_id, view, query);
  return retry_after_damage([&] {
    VisibleIndex index = VisibleIndex::read(database, plan.definition, query.freshness, query.as_of);
    return plan.open(database, {std::move(index), plan.definition, plan.view, query}, query);
  });
}

RowCursorPtr query_view_if_quick(const Database& database, std::string_view design_id, std::string_view view,
                                 const ViewQuery& query) {
  const ViewPlan plan(database, design_id, view, query);
  if (plan.runs_script || query.attachments || query.keys.view().size() > max_quick_lookups) return nullptr;
  std::optional<IndexReader> index =
      database.folder().indexes().try_read(database.store(), *plan.definition, query.freshness, query.as_of);
  if (!index || database.is_restricted()) return nullptr;
  return retry_after_damage([&]() -> RowCursorPtr {
    // The second try leaves the rebuilding to query_view.
    if (!index) return nullptr;
    ViewSelection selection(VisibleIndex(*std::exchange(index, std::nullopt)), plan.definition, plan.view,
                            query);
    return plan.is_quick(selection, query) ? plan.open(database, std::move(selection), query) : nullptr;
  });
}

void check_view_query(const Database& database, std::string_view design_id, std::string_view view,
                      const ViewQuery& query) {
  const ViewPlan checked(database, design_id, view, query);
}

IndexDefinitionPtr awaited_index(const Database& database, std::string_view design_id, std::string_view view,
                                 const ViewQuery& query) {
  const ViewPlan plan(database, design_id, view, query);
  const bool waits = query.freshness == Freshness::current &&
                     !database.folder().indexes().covers(database.store(), *plan.definition, query.as_of);
  return waits ? plan.definition : nullptr;
}

ViewRanges view_ranges(const Database& database, std::string_view design_id, std::string_view view,
                       const ViewQuery& query) {
  const ViewPlan plan(database, design_id, view, query);
  return {plan.definition, plan.view, query};
}

Json view_index_info(const Database& database, std::string_view design_id) {
  const std::shared_ptr<const DesignDocument> design = database.design(design_id);
  const std::vector<IndexDefinitionPtr> definitions = queried_definitions_of(database, design);
  const Sequence newest = database.store().state().update_seq;
  // Each of Mango's indexes stands alone, so they are added up.
  IndexInfo all{.update_seq = definitions.empty() ? 0 : UINT64_MAX};
  for (const IndexDefinitionPtr& definition : definitions) {
    const IndexInfo one = database.folder().indexes().info(database.store(), definition);
    all.update_seq = std::min(all.update_seq, one.update_seq);
    all.purge_seq = std::max(all.purge_seq, one.purge_seq);
    all.plain_bytes += one.plain_bytes;
    all.active_bytes += one.active_bytes;
    all.file_bytes += one.file_bytes;
    all.updating |= one.updating;
    all.compacting |= one.compacting;
    all.waiting_clients += one.waiting_clients;
  }
  const uint64_t pending = definitions.empty() ? 0 : newest - std::min(newest, all.update_seq);
  // Sizes would tell of other members' rows.
  if (database.is_restricted()) all.file_bytes = all.plain_bytes = all.active_bytes = 0;
  const Json sizes =
      json_object({{"file", all.file_bytes}, {"external", all.plain_bytes}, {"active", all.active_bytes}});
  return json_object(
      {{"updates_pending", json_object({{"minimum", pending}, {"preferred", pending}, {"total", pending}})},
       {"waiting_commit", false},
       {"waiting_clients", all.waiting_clients},
       {"updater_running", all.updating},
       {"update_seq", all.update_seq},
       {"sizes", sizes},
       {"signature", design->views_signature},
       {"purge_seq", all.purge_seq},
       {"language", design->language},
       {"compact_running", all.compacting},
       {"collator_versions", std::vector{collator_version()}}});
}

void compact_views(const Database& database, std::string_view design_id) {
  database.require_admin();
  for (const IndexDefinitionPtr& definition : queried_definitions_of(database, database.design(design_id))) {
    database.folder().indexes().compact(database.store(), definition);
  }
}

void clean_up_views(const Database& database) {
  database.require_admin();
  database.folder().indexes().clean_up(database.store());
}

std::vector<IndexDefinitionPtr> index_definitions(const Database& database) {
  std::vector<IndexDefinitionPtr> all = database.folder().native_views().all(database);
  const std::shared_ptr<const DesignDocuments> designs = database.designs();
  for (const auto& design : *designs) {
    for (IndexDefinitionPtr& definition : definitions_of(database, design))
      all.push_back(std::move(definition));
  }
  return all;
}

}  // namespace coppice
