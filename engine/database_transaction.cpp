#include "engine/database_transaction.hpp"

#include "engine/large_bodies.hpp"
#include "support/text.hpp"

namespace coppice {

DatabaseTransaction::DatabaseTransaction(Transaction& transaction, BlobStore& blobs, KnownIds& known_ids,
                                         uint64_t space)
    : transaction_(transaction), blobs_(blobs), known_ids_(known_ids), space_(space) {
  if (!transaction_.get_and_lock(make_key(space_, KeyKind::state), value_)) throw missing_database();
  state_ = stored_state_ = decode_state(value_);
}

std::vector<OpenDocument> DatabaseTransaction::open(std::span<const std::string_view> ids) {
  std::vector<OpenDocument> documents(ids.size());
  std::vector<std::string> keys;
  std::vector<OpenDocument*> sought;
  const bool is_empty = state_.doc_count + state_.deleted_count == 0;
  for (size_t index = 0; index < ids.size(); ++index) {
    documents[index].id = ids[index];
    if (is_empty || !known_ids_.may_hold(ids[index])) continue;
    keys.push_back(make_key(space_, KeyKind::document, ids[index]));
    sought.push_back(&documents[index]);
  }
  transaction_.get_many(keys, [&](size_t index, std::string_view value) {
    OpenDocument& document = *sought[index];
    document.record = decode_record(value);
    document.stored_sequence = document.record.sequence;
    document.was_deleted = decode_winner(value).deleted;
    document.was_in_conflict = document.record.tree.has_conflict();
  });
  return documents;
}

void DatabaseTransaction::save(OpenDocument& document) {
  const DocumentRecord& record = document.record;
  const bool moves = record.tree.empty() || record.sequence != document.stored_sequence;
  if (moves && is_design_id(document.id)) ++state_.rules_version;
  if (moves && document.stored_sequence != 0) {
    --(document.was_deleted ? state_.deleted_count : state_.doc_count);
    transaction_.erase(make_key(space_, KeyKind::change, document.stored_sequence));
    outcome_.vacated.push_back(document.stored_sequence);
    outcome_.changed.push_back(WinnerCache::key_of(space_, document.id));
  }
  index_conflict(document);
  if (record.tree.empty()) {
    access_.save(document, value_);
    erase(KeyKind::document, document.id);
    return;
  }

  if (document.stored_sequence == 0) known_ids_.add(document.id);
  encode_record(document.id, record, value_, change_);
  access_.save(document, value_);
  put(KeyKind::document, document.id, value_);
  if (!moves) return;
  ++(decode_winner(value_).deleted ? state_.deleted_count : state_.doc_count);
  transaction_.put(make_key(space_, KeyKind::change, record.sequence), change_);
  has_row_.resize(state_.update_seq - stored_state_.update_seq);
  has_row_[record.sequence - stored_state_.update_seq - 1] = true;
}

void DatabaseTransaction::relabel(const Relabelling& work) {
  if (work.rule != state_.access_rule) return;
  std::vector<std::string_view> ids;
  for (const Relabelled& done : work.documents) ids.emplace_back(done.id);
  auto done = work.documents.begin();
  for (OpenDocument& document : open(ids)) {
    if (take_labels(document, work.rule, *done++)) save(document);
  }
  shorten_backlog(state_, work);
}

void DatabaseTransaction::index_conflict(const OpenDocument& document) {
  if (document.record.tree.has_conflict() == document.was_in_conflict) return;
  if (document.was_in_conflict) {
    --state_.conflict_count;
    erase(KeyKind::conflict, document.id);
  } else {
    ++state_.conflict_count;
    put(KeyKind::conflict, document.id, {});
  }
}

void DatabaseTransaction::put_body(Sequence sequence, const Document& document, const StagedBlobs& staged) {
  for (const Attachment& attachment : document.attachments) {
    use_blob(attachment, staged);
    if (attachment.length >= min_findable_attachment_bytes)
      transaction_.put(holder_key(attachment, sequence), encode_blob_holder(document));
  }
  encode_body(document, value_);
  transaction_.put(make_key(space_, KeyKind::body, sequence), value_);
  ++state_.body_count;
  state_.body_bytes += value_.size();
  count_stored_body(transaction_, space_, value_.size());
}

void DatabaseTransaction::use_blob(const Attachment& attachment, const StagedBlobs& staged) {
  OpenBlob& use = blob_use(attachment.blob);
  if (!use.stored) use = {{.size = attachment.length, .absent = true}, true};
  if (use.size != attachment.length)
    throw bad_request(concat("The attachment ", attachment.name, " has another length than its content."));
  ++use.count;
  if (attachment.content) fill_blob(attachment, staged);
  // Compaction may have taken it since the claim was checked.
  if (use.absent && attachment.claim == AttachmentClaim::held)
    throw Error("missing_stub", concat("The content of the attachment ", attachment.name, " has gone."));
}

void DatabaseTransaction::fill_blob(const Attachment& attachment, const StagedBlobs& staged) {
  OpenBlob& use = blob_use(attachment.blob);
  if (!use.absent || use.size != attachment.length) return;
  use.absent = false;
  state_.attachment_bytes += use.size;
  if (use.size > max_inline_attachment_bytes) {
    publications_.push_back({attachment.blob, staged.at(attachment.blob).get()});
  } else {
    put(KeyKind::blob, attachment.blob, attachment.content->read_all());
  }
}

std::string DatabaseTransaction::holder_key(const Attachment& attachment, Sequence body) const {
  std::string key = make_key(space_, KeyKind::blob_holder, attachment.blob);
  put_ordered(key, body);
  return key;
}

std::vector<Attachment> DatabaseTransaction::attachments_of(Sequence body) {
  if (!transaction_.get(make_key(space_, KeyKind::body, body), value_)) return {};
  return decode_attachments(value_);
}

void DatabaseTransaction::erase_bodies(std::span<const Sequence> bodies) {
  std::vector<std::string> keys;
  for (const Sequence body : bodies) keys.push_back(make_key(space_, KeyKind::body, body));
  std::vector<std::string> holders;
  transaction_.get_many(keys, [&](size_t index, std::string_view bytes) {
    --state_.body_count;
    state_.body_bytes -= bytes.size();
    count_erased_body(transaction_, space_, bytes.size());
    for (const Attachment& attachment : decode_attachments(bytes)) {
      --blob_use(attachment.blob).count;
      if (attachment.length >= min_findable_attachment_bytes)
        holders.push_back(holder_key(attachment, bodies[index]));
    }
  });
  for (const std::string& key : holders) transaction_.erase(key);
  for (const std::string& key : keys) transaction_.erase(key);
}

void DatabaseTransaction::put(KeyKind kind, std::string_view name, std::string_view value) {
  transaction_.put(make_key(space_, kind, name), value);
}

void DatabaseTransaction::erase(KeyKind kind, std::string_view name) {
  transaction_.erase(make_key(space_, kind, name));
}

void DatabaseTransaction::log_purge(std::string_view id) {
  transaction_.put(make_key(space_, KeyKind::purge, ++state_.purge_seq), id);
  if (state_.purge_seq > state_.purged_infos_limit) {
    transaction_.erase(make_key(space_, KeyKind::purge, state_.purge_seq - state_.purged_infos_limit));
  }
}

DatabaseTransaction::Outcome DatabaseTransaction::finish() {
  save_blob_uses();
  outcome_.concerned = access_.take_concerned();
  blobs_.commit(transaction_, space_, publications_, outcome_.unused_blobs);
  has_row_.resize(state_.update_seq - stored_state_.update_seq);
  for (size_t index = 0; index < has_row_.size(); ++index) {
    if (!has_row_[index]) outcome_.vacated.push_back(stored_state_.update_seq + index + 1);
  }
  if (state_ != stored_state_) {
    ++state_.commit_count;
    put(KeyKind::state, {}, encode_state(state_));
    outcome_.state = state_;
  }
  return std::move(outcome_);
}

DatabaseTransaction::OpenBlob& DatabaseTransaction::blob_use(const std::string& blob) {
  const auto [entry, is_new] = blob_uses_.try_emplace(blob);
  std::string bytes;
  if (is_new && transaction_.get(make_key(space_, KeyKind::blob_use, blob), bytes)) {
    entry->second = {decode_blob_use(bytes), true};
  }
  return entry->second;
}

void DatabaseTransaction::save_blob_uses() {
  for (const auto& [blob, use] : blob_uses_) {
    if (use.count > 0) {
      put(KeyKind::blob_use, blob, encode_blob_use(use));
      continue;
    }
    erase(KeyKind::blob_use, blob);
    if (use.absent || !use.stored) continue;
    state_.attachment_bytes -= use.size;
    if (use.size > max_inline_attachment_bytes) {
      outcome_.unused_blobs.push_back(blob);
    } else {
      erase(KeyKind::blob, blob);
    }
  }
}

}  // namespace coppice
