#include "engine/pending_write.hpp"

#include <algorithm>
#include <utility>

#include "engine/revision_ids.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/key_order.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

/// MongoDB holds a transaction in its cache, which may be as small as 256 MB, and ends it after a minute.
constexpr size_t max_part_documents = 10'000;
constexpr uint64_t max_part_bytes = uint64_t{16} << 20;

/// An edit that names no live leaf has its whole tree searched, while all other writers wait.
constexpr size_t min_counted_tree_size = 2000;
constexpr uint64_t max_searched_revisions = 50'000'000;

uint64_t bytes_in_commit(const Document& document) {
  uint64_t bytes = document.id.size() + document.body.size() + document.revs.size() * sizeof(RevId);
  for (const Attachment& attachment : document.attachments) {
    if (attachment.content && attachment.length <= max_inline_attachment_bytes) bytes += attachment.length;
  }
  return bytes;
}

Error conflict_over(const std::string& id) { return {"conflict", update_conflict().reason(), id}; }

Error missing_stub(const Document& document, const Attachment& stub) {
  return {"missing_stub", concat("Invalid attachment stub in ", document.id, " for ", stub.name)};
}

/// The number in a local document's revision, "0-N".
uint64_t local_counter(const Document& document) {
  if (document.revs.empty()) return 0;
  const std::string rev = document.rev().str();
  const auto counter =
      rev.starts_with("0-") ? parse_integer<uint32_t>(std::string_view(rev).substr(2)) : std::nullopt;
  if (!counter) throw bad_request("Invalid rev format");
  return *counter;
}

bool stands_for(const Attachment& stub, const Attachment& stored) {
  // A peer that sent no revpos left 0, which many contents may share.
  if (stub.revpos == 0U && !stub.digest.empty() && stub.digest != stored.digest) return false;
  return !stub.revpos || stub.revpos == stored.revpos;
}

/// Fills in the stubs from the nearest of `ancestors` that has each. That may lie beyond a tombstone.
void resolve_stubs(DatabaseTransaction& transaction, const AccessGate& gate, const OpenDocument& open,
                   std::span<const RevId> ancestors, Document& document) {
  std::unordered_map<std::string_view, Attachment*> stubs;
  for (Attachment& attachment : document.attachments) {
    if (attachment.content) continue;
    if (attachment.claim == AttachmentClaim::unchecked) throw missing_stub(document, attachment);
    if (attachment.claim == AttachmentClaim::none) stubs.emplace(attachment.name, &attachment);
  }
  for (size_t index = 0; index < ancestors.size() && !stubs.empty(); ++index) {
    const Revision* const ancestor = open.record.tree.find(ancestors[index]);
    if (ancestor == nullptr || ancestor->body == 0 || !gate.may_inherit(open, ancestor->body)) continue;
    for (Attachment& stored : transaction.attachments_of(ancestor->body)) {
      const auto stub = stubs.find(stored.name);
      if (stub == stubs.end() || !stands_for(*stub->second, stored)) continue;
      *stubs.extract(stub).mapped() = std::move(stored);
    }
  }
  for (const Attachment& attachment : document.attachments) {
    if (stubs.contains(attachment.name)) throw missing_stub(document, attachment);
  }
}

/// About how much compaction will free once `successor` has replaced the leaf whose body is at `body`.
uint64_t superseded_bytes(DatabaseTransaction& transaction, Sequence body, const Document& successor) {
  const DatabaseState& state = transaction.state();
  // Guessing the old body's size saves reading it in a database that has no attachments.
  uint64_t bytes =
      std::max<uint64_t>(successor.body.size(), state.body_bytes / std::max<uint64_t>(state.body_count, 1));
  if (state.attachment_bytes == 0) return bytes;
  std::vector<std::string_view> kept;
  for (const Attachment& attachment : successor.attachments) kept.emplace_back(attachment.blob);
  std::sort(kept.begin(), kept.end());
  for (const Attachment& old : transaction.attachments_of(body)) {
    if (!std::binary_search(kept.begin(), kept.end(), old.blob)) bytes += old.length;
  }
  return bytes;
}

}  // namespace

PendingWrite::PendingWrite(std::vector<Document> documents, WriteMode mode, WriteOptions options,
                           BlobStore& blobs)
    : documents_(std::move(documents)),
      mode_(mode),
      options_(std::move(options)),
      entries_(documents_.size()) {
  for (Document& document : documents_) {
    check_document_id(document.id);
    if (is_local_id(document.id)) continue;
    if (mode_ == WriteMode::replicate && document.revs.empty()) {
      throw bad_request("When `new_edits: false`, the document needs `_rev` or `_revisions` specified");
    }
    const auto skips_a_generation = [](const RevId& child, const RevId& parent) {
      return child.generation() != parent.generation() + 1;
    };
    if (std::adjacent_find(document.revs.begin(), document.revs.end(), skips_a_generation) !=
        document.revs.end()) {
      throw bad_request(concat("The history of ", document.id, " skips a generation."));
    }
    for (Attachment& attachment : document.attachments) prepare_attachment(attachment, blobs, staged_);
  }
  index_ids();
}

void PendingWrite::index_ids() {
  std::vector<std::pair<std::string_view, uint32_t>> by_id;
  by_id.reserve(end_ - first_);
  for (size_t index = first_; index < end_; ++index) {
    if (!is_local_id(documents_[index].id))
      by_id.emplace_back(documents_[index].id, static_cast<uint32_t>(index));
  }
  ids_.clear();
  for (const ExpectedState& expected : options_.expected) by_id.emplace_back(expected.id, UINT32_MAX);
  for (const uint32_t place : key_order(by_id.size(), [&](size_t at) { return by_id[at].first; })) {
    const auto [id, index] = by_id[place];
    if (ids_.empty() || ids_.back() != id) ids_.push_back(id);
    if (index < entries_.size()) entries_[index].id_index = static_cast<uint32_t>(ids_.size() - 1);
  }
}

void prepare_attachment(Attachment& attachment, BlobStore& blobs, DatabaseTransaction::StagedBlobs& staged) {
  check_attachment_name(attachment.name);
  if (!attachment.content) {
    if (attachment.follows)
      throw bad_request(concat("The content of the attachment ", attachment.name, " did not follow."));
    return;
  }
  Hasher md5(DigestKind::md5);
  Hasher sha256(DigestKind::sha256);
  attachment.content->for_each_chunk([&](std::string_view chunk) {
    md5.update(chunk);
    sha256.update(chunk);
  });
  attachment.length = attachment.content->size();
  attachment.digest = "md5-" + to_base64(md5.finish());
  const std::string claimed = std::exchange(attachment.blob, sha256.finish());
  if (attachment.claim != AttachmentClaim::none && claimed != attachment.blob)
    throw Error("content_mismatch", concat("The attachment ", attachment.name, " was damaged on its way."));
  if (attachment.length <= max_inline_attachment_bytes) {
    attachment.content = memory_content(attachment.content->read_all());
  } else if (!staged.contains(attachment.blob)) {
    staged.emplace(attachment.blob, blobs.stage(*attachment.content));
  }
}

std::vector<bool> PendingWrite::find_unexpected(std::span<const OpenDocument> stored) const {
  std::vector<bool> unexpected(ids_.size());
  for (const ExpectedState& expected : options_.expected) {
    const size_t index = std::lower_bound(ids_.begin(), ids_.end(), expected.id) - ids_.begin();
    if (stored[index].stored_sequence == expected.sequence) continue;
    if (options_.all_or_nothing) throw conflict_over(expected.id);
    unexpected[index] = true;
  }
  return unexpected;
}

void PendingWrite::keep_originals() {
  for (const Document& document : documents_) originals_.push_back({document.revs, document.attachments});
}

void PendingWrite::restore_originals() {
  for (size_t index = first_; index < std::min(end_, originals_.size()); ++index) {
    documents_[index].revs = originals_[index].revs;
    documents_[index].attachments = originals_[index].attachments;
    entries_[index] = {.id_index = entries_[index].id_index};
  }
}

bool PendingWrite::next_part() {
  const bool is_first = !std::exchange(is_in_parts_, true);
  if (!is_first && end_ == documents_.size()) return false;
  if (options_.all_or_nothing || !options_.expected.empty()) return true;
  first_ = end_ = is_first ? 0 : end_;
  for (uint64_t bytes = 0; end_ < documents_.size(); bytes += bytes_in_commit(documents_[end_++])) {
    const bool is_full = bytes >= max_part_bytes || end_ - first_ >= max_part_documents;
    // A document's leaves come one after another, and must be committed together.
    if (is_full && documents_[end_].id != documents_[end_ - 1].id) break;
  }
  if (end_ - first_ < documents_.size()) index_ids();
  return true;
}

void PendingWrite::apply(DatabaseTransaction& transaction) {
  restore_originals();
  searched_revisions_ = 0;
  std::vector<OpenDocument> stored = transaction.open(ids_);
  const std::vector<bool> unexpected = find_unexpected(stored);
  const AccessGate gate(options_.access, transaction.state(), stored);
  for (size_t index = first_; index < end_; ++index) {
    Document& document = documents_[index];
    Entry& entry = entries_[index];
    if (is_local_id(document.id)) {
      write_local(transaction, document);
    } else if (unexpected[entry.id_index]) {
      entry.refused = true;
    } else {
      write_one(transaction, gate, stored[entry.id_index], index);
    }
    if (entry.forbidden && options_.all_or_nothing) throw no_write_access();
    if (entry.refused && options_.all_or_nothing) throw conflict_over(document.id);
  }

  std::vector<Sequence> stemmed_bodies;
  std::vector<bool> in_conflict;
  for (OpenDocument& document : stored) {
    in_conflict.push_back(document.record.tree.has_conflict());
    if (document.record.sequence == document.stored_sequence) continue;
    for (const Sequence body : document.record.tree.stem(transaction.state().revs_limit))
      stemmed_bodies.push_back(body);
    transaction.save(document);
    // The batch grows into the memory that long histories give back.
    document.record.tree = {};
  }
  transaction.erase_bodies(stemmed_bodies);
  for (size_t index = first_; index < end_; ++index) {
    entries_[index].in_conflict = !is_local_id(documents_[index].id) && in_conflict[entries_[index].id_index];
  }
}

std::vector<WriteResult> PendingWrite::take_results() {
  std::vector<WriteResult> results(documents_.size());
  for (size_t index = 0; index < results.size(); ++index) {
    const Entry& entry = entries_[index];
    results[index].rev = documents_[index].rev();
    results[index].id = std::move(documents_[index].id);
    results[index].body = entry.body;
    results[index].in_conflict = entry.in_conflict;
    if (entry.refused) results[index].error = update_conflict();
    if (entry.forbidden) results[index].error = no_write_access();
  }
  return results;
}

void PendingWrite::write_local(DatabaseTransaction& transaction, Document& document) {
  const uint64_t counter = document.deleted ? 0 : local_counter(document) + 1;
  if (document.deleted) {
    transaction.erase(KeyKind::local, document.id);
  } else {
    transaction.put(KeyKind::local, document.id, encode_local(counter, document.body));
  }
  document.revs = {RevId(0, concat(counter))};
}

void PendingWrite::write_one(DatabaseTransaction& transaction, const AccessGate& gate, OpenDocument& stored,
                             size_t index) {
  Document& document = documents_[index];
  Entry& entry = entries_[index];
  if (const Rights rights = gate.rights(stored); rights != Rights::write) {
    entry.forbidden = !may_send(rights, stored.record.tree, document, mode_);
    return;
  }
  const Sequence body = transaction.state().update_seq + 1;
  if (mode_ == WriteMode::replicate) {
    entry.body = write_replicated(transaction, gate, stored, document);
  } else {
    entry.refused = !write_edit(transaction, gate, stored, document);
  }
  if (stored.record.sequence == body) gate.label(stored, index, document.rev(), body);
}

bool PendingWrite::write_edit(DatabaseTransaction& transaction, const AccessGate& gate, OpenDocument& stored,
                              Document& document) {
  const RevTree& tree = stored.record.tree;
  std::vector<RevId>& path = document.revs;
  if (!path.empty() && tree.is_leaf(path.front()) && !tree.find(path.front())->deleted) {
    path.resize(1);
  } else if (!tree.empty()) {
    count_search(tree);
    const Revision& winner = tree.winner();
    // A deleted document is made again by naming no parent, and only so.
    const bool allowed =
        winner.deleted ? path.empty() && !document.deleted : !path.empty() && tree.is_leaf(path.front());
    if (!allowed) return false;
    path = {winner.deleted ? winner.id : path.front()};
  }

  const RevId parent = document.rev();
  for (Attachment& attachment : document.attachments) {
    if (attachment.content) attachment.revpos = parent.generation() + 1;
  }
  resolve_stubs(transaction, gate, stored, path, document);
  path.insert(path.begin(), next_rev(document, parent));
  add_revision(transaction, stored, document);
  return true;
}

void PendingWrite::count_search(const RevTree& tree) {
  if (tree.size() < min_counted_tree_size || (searched_revisions_ += tree.size()) <= max_searched_revisions)
    return;
  throw Error("too_large", "Too many of these edits name no live leaf of a very large revision tree.");
}

Sequence PendingWrite::write_replicated(DatabaseTransaction& transaction, const AccessGate& gate,
                                        OpenDocument& stored, Document& document) {
  RevTree& tree = stored.record.tree;
  if (tree.find(document.rev()) == nullptr) {
    resolve_stubs(transaction, gate, stored, std::span(document.revs).subspan(1), document);
    return add_revision(transaction, stored, document);
  }

  add_revision(transaction, stored, document);
  const auto is_stub = [](const Attachment& attachment) { return !attachment.content; };
  if (!options_.fill_ancestors ||
      std::any_of(document.attachments.begin(), document.attachments.end(), is_stub) ||
      !tree.fill({document.rev(), document.deleted, transaction.state().update_seq + 1})) {
    return 0;
  }
  stored.record.sequence = transaction.next_sequence();
  transaction.put_body(stored.record.sequence, document, staged_);
  return stored.record.sequence;
}

Sequence PendingWrite::add_revision(DatabaseTransaction& transaction, OpenDocument& stored,
                                    const Document& document) {
  DocumentRecord& record = stored.record;
  const Sequence sequence = transaction.state().update_seq + 1;
  const MergeOutcome outcome =
      record.tree.merge({document.revs, document.deleted, sequence}, transaction.state().revs_limit);
  if (!outcome.changed) return 0;
  record.sequence = transaction.next_sequence();
  for (const Sequence body : outcome.superseded) {
    transaction.state().stale_bytes += superseded_bytes(transaction, body, document);
  }
  if (!outcome.new_leaf) return 0;
  transaction.put_body(sequence, document, staged_);
  return sequence;
}

}  // namespace coppice
