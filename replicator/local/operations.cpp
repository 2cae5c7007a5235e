#include "replicator/local/operations.hpp"

#include <algorithm>

#include "database/merge/settle.hpp"
#include "database/read_filter.hpp"
#include "replicator/local/arrivals.hpp"
#include "replicator/local/claims.hpp"
#include "replicator/local/rights.hpp"
#include "support/text.hpp"

namespace coppice::replication {
namespace {

// Each holds a file open until it has been stored.
constexpr size_t most_large_parcels_per_fetch = 16;

// Every session starts by trying a target's standing conflicts again, which must not hold it up for long.
constexpr size_t most_conflict_pages_per_open = 10;

void add_missing_bases(Settled& settled, std::vector<Revisions>& bases) {
  for (DocumentRevisions& missing : settled.missing_bases)
    bases.push_back({std::move(missing.id), std::move(missing.revs)});
}

std::vector<Revisions> all_missing_bases(const Database& database) {
  std::vector<Revisions> bases;
  std::optional<std::string> start = "";
  for (size_t page = 0; start && page < most_conflict_pages_per_open; ++page) {
    Settled settled = settle_page(database, *start);
    add_missing_bases(settled, bases);
    start = std::move(settled.next);
  }
  return bases;
}

Json read_checkpoint(const Database& database, std::string_view id) {
  if (id.empty()) return {};
  try {
    return Json::trusted(database.get(concat(local_prefix, id)).document.body);
  } catch (const Error& error) {
    if (error.name() != "not_found") throw;
    return {};
  }
}

/// Whether storing the cut history leaves the same tree as storing the whole would.
bool continues(const RevTree& tree, const Parcel& parcel, uint64_t revs_limit) {
  const uint64_t known = tree.history(parcel.document.revs.back()).size();
  return known > 0 && (known > parcel.omitted_ancestors || known >= revs_limit);
}

/// Takes out the parcels whose histories were cut above what the database holds.
std::vector<Revisions> remove_gaps(const Database& database, std::vector<Parcel>& parcels) {
  std::vector<std::string_view> ids;
  for (const Parcel& parcel : parcels) {
    if (parcel.omitted_ancestors > 0) ids.emplace_back(parcel.document.id);
  }
  if (ids.empty()) return {};
  database.require_member();
  const DocumentReader reader = database.store().read();
  const auto records = coppice::ReadFilter(database).records(reader, ids);

  std::vector<Revisions> gaps;
  std::vector<Parcel> whole;
  auto next_record = records.begin();
  for (Parcel& parcel : parcels) {
    const bool is_cut = parcel.omitted_ancestors > 0;
    const std::optional<DocumentRecord>* record = is_cut ? &*next_record++ : nullptr;
    if (!is_cut || (*record && continues((*record)->tree, parcel, reader.state().revs_limit))) {
      whole.push_back(std::move(parcel));
    } else {
      gaps.push_back({.id = parcel.document.id, .revs = {parcel.document.rev()}});
    }
  }
  parcels = std::move(whole);
  return gaps;
}

}  // namespace

Opened describe_database(const Database& database, const Open& open) {
  Opened opened{
      .streams = true,
      .instance = database.store().identity().instance,
      .epoch = epoch_of(database),
      .checkpoint = read_checkpoint(database, open.checkpoint_id),
      .reverse_checkpoint = abridge_checkpoint(read_checkpoint(database, open.reverse_checkpoint_id)),
      .missing_bases = open.side == Side::target ? all_missing_bases(database) : std::vector<Revisions>()};
  if (open.side == Side::target) opened.rights = rights_of(database, opened.checkpoint);
  return opened;
}

void save_checkpoint(const Database& database, const SaveCheckpoint& save) {
  if (!save.previous.is_reached_by(read_checkpoint(database, save.id))) throw diverged_error();
  Document document = parse_document(save.checkpoint);
  database.put({.id = concat(local_prefix, save.id), .body = std::move(document.body)});
}

Missing find_missing(const Database& database, const Diff& diff) {
  std::vector<DocumentRevisions> offered;
  for (const Revisions& change : diff.changes) offered.push_back({change.id, change.revs});
  Missing missing;
  for (MissingRevisions& lacked : database.revs_diff(offered)) {
    missing.changes.push_back(
        {std::move(lacked.id), std::move(lacked.missing), std::move(lacked.possible_ancestors)});
  }
  return missing;
}

Fetched fetch_revisions(const Database& database, const Fetch& fetch, uint64_t max_bytes) {
  if (fetch.incomplete) return fetch_cargo(database, fetch);
  const std::optional<DocumentReader> reader =
      fetch.by_hash ? std::optional(database.store().read()) : std::nullopt;
  std::vector<RevisionRequest> requests;
  for (const Revisions& change : fetch.changes) {
    requests.push_back({change.id, RevisionRequest::Which::listed, change.revs});
    if (!fetch.by_hash) requests.back().atts_since = change.possible_ancestors;
  }
  Fetched fetched;
  uint64_t bytes = 0;
  size_t large_parcels = 0;
  size_t answered = 0;
  const auto take = [&](size_t index, std::span<ReadResult> results) {
    // If the leaves are stored apart, a loser should not be closed before its merge is there.
    std::stable_partition(results.begin(), results.end(),
                          [](const ReadResult& result) { return !result.document.deleted; });
    for (ReadResult& result : results) {
      if (result.missing) {
        fetched.refusals.push_back(vanished(result.document.id, result.document.rev()));
        continue;
      }
      if (reader) open_or_claim_all(*reader, result.document);
      const Parcel& parcel = fetched.parcels.emplace_back(Parcel{std::move(result.document)});
      large_parcels += parcel.travels_alone() ? 1 : 0;
      bytes += parcel.travels_alone() ? parcel.document.body.size() : parcel.weight();
    }
    answered = index + 1;
    return bytes < max_bytes && large_parcels < most_large_parcels_per_fetch;
  };
  database.read(requests, {.revs = true, .latest = !fetch.bases, .attachments = !fetch.by_hash}, take);
  fetched.remaining.assign(fetch.changes.begin() + static_cast<ptrdiff_t>(answered), fetch.changes.end());
  return fetched;
}

Stored store_revisions(const Database& database, StoreParcels store) {
  Stored stored{.gaps = remove_gaps(database, store.parcels)};
  remove_lacking(database, store, stored);
  const std::shared_ptr<Arrivals> arrivals = Arrivals::find(database, store.source_epoch);
  std::vector<Document> documents;
  documents.reserve(store.parcels.size());
  for (Parcel& parcel : store.parcels) {
    if (is_local_id(parcel.document.id)) throw Error("illegal_docid", "Local documents are not replicated.");
    if (arrivals) arrivals->note(parcel.document.id, parcel.document.rev());
    documents.push_back(std::move(parcel.document));
  }
  if (documents.empty()) return stored;
  std::vector<std::string> in_conflict;
  for (WriteResult& result : database.write(std::move(documents), WriteMode::replicate)) {
    if (result.in_conflict) in_conflict.push_back(result.id);
    if (result.error) {
      stored.refusals.push_back({std::move(result.id), result.rev, std::move(*result.error)});
    } else if (result.body == 0) {
      ++stored.already_held;
    } else {
      stored.sequences.add(result.body, result.body);
    }
  }
  if (in_conflict.empty()) return stored;
  Settled settled = settle(database, std::move(in_conflict));
  add_missing_bases(settled, stored.missing_bases);
  return stored;
}

}  // namespace coppice::replication
