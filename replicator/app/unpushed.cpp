#include "replicator/app/unpushed.hpp"

#include "replicator/local/feed.hpp"
#include "replicator/protocol/checkpoint_id.hpp"

namespace coppice::replication {
namespace {

Json local_checkpoint(const Database& database, const Specification& specification) {
  const DocumentReader reader = database.store().read();
  std::string id = replication_id(specification);
  if (const auto function = specification.selection.filter_function()) {
    const JsonView none;
    const std::optional<Document> design = reader.winner(function->first);
    id = filtered_checkpoint_id(
        id, filter_code(specification.selection, design ? JsonView::trusted(design->body) : none));
  }
  const std::optional<Document> checkpoint = reader.local(concat(local_prefix, id));
  return checkpoint ? Json::trusted(checkpoint->body) : Json();
}

ChangesCursor changes_to_push(const Database& database, const Specification& push, std::string since) {
  return {database, feed_options(database, with_all_deletions(push).selection, std::move(since))};
}

}  // namespace

Unpushed find_unpushed(const Database& database, const Specification& push, JsonView through_seq,
                       size_t limit) {
  const std::string since = through_seq.exists()
                                ? through_seq.string()
                                : local_checkpoint(database, push)["source_last_seq"].string();
  Deliveries pulled = Deliveries::of(local_checkpoint(database, reversed(push)));
  if (pulled.instance != database.store().identity().instance) pulled = {};
  const auto was_pulled = [&](const Revision& leaf) { return pulled.sequences.contains(leaf.body); };

  Unpushed unpushed;
  ChangesCursor cursor = changes_to_push(database, push, since);
  do {
    ChangesBatch batch = cursor.next();
    for (Change& row : batch.rows) {
      if (std::all_of(row.revisions.begin(), row.revisions.end(), was_pulled)) continue;
      unpushed.has_more = unpushed.ids.size() == limit;
      if (unpushed.has_more) return unpushed;
      unpushed.ids.push_back(std::move(row.id));
    }
  } while (!cursor.is_caught_up());
  return unpushed;
}

RefusedList saved_refusals(const Database& database, const Specification& specification) {
  try {
    return RefusedList::of(local_checkpoint(database, specification));
  } catch (const Error& error) {
    // The checkpoint's id takes the filter's code, which only the peer may have.
    if (error.name() != "not_found") throw;
    return {};
  }
}

Sequence sequence_to_push(const Database& database, const Specification& push, std::string_view id) {
  const auto latest = [&] {
    const std::optional<DocumentHead> head = std::move(database.store().read().heads({&id, 1}).front());
    if (!head) throw not_found("missing");
    return head->sequence;
  };
  for (;;) {
    const Sequence sequence = latest();
    if (!push.selection.is_filtered()) return sequence;
    const ChangesBatch batch =
        changes_to_push(database, push, sequence_text(database.store(), sequence - 1)).next(1);
    if (!batch.rows.empty() && batch.rows.front().id == id) return batch.rows.front().sequence;
    if (latest() == sequence) throw Error("filtered", concat("The sync's filter leaves out `", id, "`."));
  }
}

}  // namespace coppice::replication
