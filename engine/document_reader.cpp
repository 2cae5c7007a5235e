#include "engine/document_reader.hpp"

#include <algorithm>

#include "engine/blob_store.hpp"
#include "engine/keys.hpp"
#include "engine/large_bodies.hpp"
#include "engine/records.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

// A step of a scan costs a tenth of a get, and starting one costs several gets.
constexpr Sequence max_gap_worth_scanning = 8;
constexpr size_t min_run_worth_scanning = 6;

constexpr uint64_t batch_bytes = uint64_t{512} << 10;
constexpr uint64_t max_batch_size = 1000;

/// Where a body is, and which of the caller's documents wants it.
using WantedBody = std::pair<Sequence, size_t>;

/// Visits the bodies of `wanted`, which is sorted: runs of neighbours by scans, and the rest by gets.
void read_bodies(const Snapshot& snapshot, uint64_t space, std::span<const WantedBody> wanted,
                 FunctionRef<void(size_t, std::string_view)> visit) {
  std::vector<std::string> keys;
  std::vector<size_t> positions;
  while (!wanted.empty()) {
    size_t size = 1;
    while (size < wanted.size() && wanted[size].first - wanted[size - 1].first <= max_gap_worth_scanning)
      ++size;
    std::span<const WantedBody> run = wanted.first(size);
    wanted = wanted.subspan(size);
    if (size < min_run_worth_scanning) {
      for (const auto& [sequence, position] : run) {
        keys.push_back(make_key(space, KeyKind::body, sequence));
        positions.push_back(position);
      }
      continue;
    }
    snapshot.scan(numbered_keys(space, KeyKind::body, run.front().first, run.back().first + 1),
                  Direction::ascending, [&](std::string_view key, std::string_view value) {
                    for (const Sequence at = key_number(key); !run.empty() && run.front().first <= at;) {
                      if (run.front().first == at) visit(run.front().second, value);
                      run = run.subspan(1);
                    }
                    return !run.empty();
                  });
  }
  snapshot.get_many(keys, [&](size_t index, std::string_view value) { visit(positions[index], value); });
}

std::optional<BlobUse> find_blob_use(const Snapshot& snapshot, uint64_t space, std::string_view blob) {
  std::string bytes;
  if (!snapshot.get(make_key(space, KeyKind::blob_use, blob), bytes)) return std::nullopt;
  return decode_blob_use(bytes);
}

}  // namespace

void IdRange::resume_after(std::string_view id) {
  if (direction == Direction::ascending) {
    begin = key_after(id);
  } else {
    end = id;
  }
}

DocumentReader::DocumentReader(std::shared_ptr<const Snapshot> snapshot, BlobStore& blobs, uint64_t space)
    : snapshot_(std::move(snapshot)), blobs_(&blobs), space_(space) {}

const DatabaseState& DocumentReader::state() const {
  if (!state_) {
    std::string bytes;
    if (!snapshot_->get(make_key(space_, KeyKind::state), bytes)) throw missing_database();
    state_ = decode_state(bytes);
  }
  return *state_;
}

std::optional<Document> DocumentReader::winner(std::string_view id) const {
  std::string bytes;
  if (!snapshot_->get(make_key(space_, KeyKind::document, id), bytes)) return std::nullopt;
  const Revision winner = decode_winner(bytes);
  if (!snapshot_->get(make_key(space_, KeyKind::body, winner.body), bytes))
    throw_lost(concat("body of ", id));
  Document document{.id = std::string(id), .revs = {winner.id}, .deleted = winner.deleted};
  decode_body(bytes, document);
  return document;
}

std::vector<std::optional<DocumentHead>> DocumentReader::heads(std::span<const std::string_view> ids) const {
  std::vector<std::optional<DocumentHead>> heads(ids.size());
  snapshot_->get_many(make_keys(space_, KeyKind::document, ids), [&](size_t index, std::string_view value) {
    heads[index] = decode_head(ids[index], value);
  });
  return heads;
}

std::vector<std::optional<DocumentRecord>> DocumentReader::records(
    std::span<const std::string_view> ids) const {
  std::vector<std::optional<DocumentRecord>> records(ids.size());
  snapshot_->get_many(make_keys(space_, KeyKind::document, ids),
                      [&](size_t index, std::string_view value) { records[index] = decode_record(value); });
  return records;
}

std::optional<DocumentRecord> DocumentReader::record(std::string_view id) const {
  return std::move(records({&id, 1}).front());
}

std::vector<Document> DocumentReader::load(std::span<const RevisionRef> revisions) const {
  std::vector<WantedBody> wanted(revisions.size());
  for (size_t index = 0; index < revisions.size(); ++index)
    wanted[index] = {revisions[index].revision.body, index};
  std::sort(wanted.begin(), wanted.end());

  std::vector<Document> documents(revisions.size());
  read_bodies(*snapshot_, space_, wanted, [&](size_t index, std::string_view bytes) {
    const RevisionRef& ref = revisions[index];
    Document& document = documents[index];
    document.id = ref.id;
    document.revs.push_back(ref.revision.id);
    document.deleted = ref.revision.deleted;
    decode_body(bytes, document);
  });
  for (size_t index = 0; index < documents.size(); ++index) {
    if (documents[index].revs.empty()) throw_lost(concat("body of ", revisions[index].id));
  }
  return documents;
}

std::vector<Document> DocumentReader::load_winners(std::span<const DocumentHead> heads) const {
  std::vector<RevisionRef> winners;
  winners.reserve(heads.size());
  for (const DocumentHead& head : heads) winners.push_back({head.id, head.winner()});
  return load(winners);
}

size_t DocumentReader::batch_size() const {
  const uint64_t mean_bytes = state().body_bytes / std::max<uint64_t>(state().body_count, 1);
  return safe_batch_size(*snapshot_, space_,
                         std::clamp<uint64_t>(batch_bytes / (mean_bytes + 1), 1, max_batch_size));
}

ContentPtr DocumentReader::open_attachment(const Attachment& stub) const {
  if (const auto use = find_blob_use(*snapshot_, space_, stub.blob); use && use->absent)
    throw Error("attachment_elsewhere", concat("The attachment ", stub.name, " was left on the server."));
  if (stub.length > max_inline_attachment_bytes) return blobs_->open(space_, stub.blob, stub.length);
  std::string bytes;
  if (!snapshot_->get(make_key(space_, KeyKind::blob, stub.blob), bytes))
    throw_lost("attachment " + stub.name);
  return memory_content(std::move(bytes));
}

bool DocumentReader::holds_attachment(const Attachment& stub) const {
  const std::optional<BlobUse> use = find_blob_use(*snapshot_, space_, stub.blob);
  return use && !use->absent;
}

std::vector<BlobHolder> DocumentReader::holders_of(std::string_view blob, size_t limit) const {
  std::vector<BlobHolder> holders;
  snapshot_->scan(KeyRange::with_prefix(make_key(space_, KeyKind::blob_holder, blob)), Direction::descending,
                  [&](std::string_view /*key*/, std::string_view value) {
                    holders.push_back(decode_blob_holder(value));
                    return holders.size() < limit;
                  });
  return holders;
}

std::vector<DocumentHead> DocumentReader::changes(Sequence from, size_t limit, Direction direction) const {
  std::vector<DocumentHead> heads;
  const bool ascending = direction == Direction::ascending;
  if (limit == 0 || (ascending && from == UINT64_MAX)) return heads;
  const KeyRange range = ascending ? numbered_keys(space_, KeyKind::change, from + 1)
                                   : numbered_keys(space_, KeyKind::change, 0, from);
  snapshot_->scan(range, direction, [&](std::string_view key, std::string_view value) {
    heads.push_back(decode_change(key_number(key), value));
    return heads.size() < limit;
  });
  return heads;
}

std::vector<DocumentHead> DocumentReader::changes_at(std::span<const Sequence> sequences) const {
  std::vector<std::string> keys;
  keys.reserve(sequences.size());
  for (const Sequence sequence : sequences) keys.push_back(make_key(space_, KeyKind::change, sequence));
  std::vector<DocumentHead> heads(sequences.size());
  snapshot_->get_many(keys, [&](size_t index, std::string_view value) {
    heads[index] = decode_change(sequences[index], value);
  });
  std::erase_if(heads, [](const DocumentHead& head) { return head.sequence == 0; });
  return heads;
}

std::vector<DocumentHead> DocumentReader::list(const IdRange& range, size_t limit) const {
  std::vector<DocumentHead> heads;
  if (limit == 0) return heads;
  snapshot_->scan(range.under(make_key(space_, KeyKind::document)), range.direction,
                  [&](std::string_view key, std::string_view value) {
                    if (!decode_winner(value).deleted) heads.push_back(decode_head(key_name(key), value));
                    return heads.size() < limit;
                  });
  return heads;
}

void DocumentReader::scan_ids(const IdRange& range, FunctionRef<bool(std::string_view)> visit) const {
  snapshot_->scan(range.under(make_key(space_, KeyKind::document)), range.direction,
                  [&](std::string_view key, std::string_view value) {
                    return decode_winner(value).deleted || visit(key_name(key));
                  });
}

std::vector<std::string> DocumentReader::conflicted_ids(const IdRange& range, size_t limit) const {
  // Resolved conflicts leave erased keys, which a scan need not walk over once it has every live one.
  limit = std::min<uint64_t>(limit, state().conflict_count);
  std::vector<std::string> ids;
  if (limit == 0) return ids;
  snapshot_->scan(range.under(make_key(space_, KeyKind::conflict)), range.direction,
                  [&](std::string_view key, std::string_view /*value*/) {
                    ids.emplace_back(key_name(key));
                    return ids.size() < limit;
                  });
  return ids;
}

void DocumentReader::scan_sequences(Sequence after, FunctionRef<void(Sequence)> visit) const {
  snapshot_->scan(numbered_keys(space_, KeyKind::change, after + 1), Direction::ascending,
                  [&](std::string_view key, std::string_view /*value*/) {
                    visit(key_number(key));
                    return true;
                  });
}

std::optional<Document> DocumentReader::local(std::string_view id) const {
  std::string bytes;
  if (!snapshot_->get(make_key(space_, KeyKind::local, id), bytes)) return std::nullopt;
  return decode_local(id, bytes);
}

std::vector<Document> DocumentReader::list_local(const IdRange& range, size_t limit) const {
  std::vector<Document> documents;
  if (limit == 0) return documents;
  snapshot_->scan(range.under(make_key(space_, KeyKind::local)), range.direction,
                  [&](std::string_view key, std::string_view value) {
                    documents.push_back(decode_local(key_name(key), value));
                    return documents.size() < limit;
                  });
  return documents;
}

std::optional<std::vector<std::string>> DocumentReader::purged_since(uint64_t purge_seq) const {
  std::vector<std::string> ids;
  if (purge_seq == state().purge_seq) return ids;
  snapshot_->scan(numbered_keys(space_, KeyKind::purge, purge_seq + 1), Direction::ascending,
                  [&](std::string_view /*key*/, std::string_view id) {
                    ids.emplace_back(id);
                    return true;
                  });
  if (purge_seq + ids.size() != state().purge_seq) return std::nullopt;
  return ids;
}

std::optional<std::string> DocumentReader::setting(std::string_view name) const {
  std::string value;
  if (!snapshot_->get(make_key(space_, KeyKind::setting, name), value)) return std::nullopt;
  return value;
}

std::optional<std::string> DocumentReader::note(std::string_view name) const {
  std::string value;
  if (!snapshot_->get(make_key(space_, KeyKind::note, name), value)) return std::nullopt;
  return value;
}

void DocumentReader::scan_notes(const KeyRange& names,
                                FunctionRef<bool(std::string_view, std::string_view)> visit) const {
  snapshot_->scan({make_key(space_, KeyKind::note, names.begin), make_key(space_, KeyKind::note, names.end)},
                  Direction::ascending,
                  [&](std::string_view key, std::string_view value) { return visit(key_name(key), value); });
}

void DocumentReader::throw_lost(std::string_view what) const {
  // A deleted database is cleared piece by piece, which is no damage: then this throws instead.
  state();
  throw corruption(concat("The ", what, " is missing from the store."));
}

}  // namespace coppice
