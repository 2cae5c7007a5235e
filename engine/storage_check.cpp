#include "engine/storage_check.hpp"

#include <algorithm>

#include "engine/access/access_index.hpp"
#include "engine/records.hpp"
#include "engine/storage.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

/// A step ends at either, so it takes some tens of milliseconds.
constexpr uint64_t keys_per_step = 10'000;
constexpr uint64_t bytes_per_step = uint64_t{8} << 20;

uint64_t change_hash(Sequence sequence, std::string_view row) {
  return std::hash<std::string_view>()(row) * (2 * sequence + 1);
}

uint64_t access_hash(std::string_view key, std::string_view row) {
  return change_hash(std::hash<std::string_view>()(key), row);
}

bool is_stored_form(const std::string& body) {
  return body.starts_with('{') && Json::try_parse(body).value_or(Json()).text() == body;
}

/// Empty if the shape is sound.
std::string shape_problem(const RevTree& tree) {
  const std::span<const RevTree::Node> nodes = tree.nodes();
  if (nodes.empty() || !nodes.front().leaf) return "The history has no leaf.";
  if (nodes.size() == 1) return {};
  std::vector<bool> has_child(nodes.size());
  std::vector<RevId> revs;
  for (const RevTree::Node& node : nodes) {
    if (node.parent != RevTree::none) has_child[node.parent] = true;
    revs.push_back(node.revision.id);
  }
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (!nodes[index].leaf && !has_child[index]) return revs[index].str() + " leads to no leaf.";
  }
  std::sort(revs.begin(), revs.end());
  const auto repeated = std::adjacent_find(revs.begin(), revs.end());
  if (repeated != revs.end()) return repeated->str() + " is in the history twice.";
  return nodes.front().revision == tree.winner() ? "" : "The leaves are not in winning order.";
}

}  // namespace

StorageCheck::StorageCheck(Engine& engine, const DatabaseIdentity& database)
    : store_(*engine.storage().store),
      space_(database.space),
      snapshot_(store_.snapshot()),
      reader_(snapshot_, *engine.storage().blobs, space_) {
  reader_.state();
}

const std::vector<StorageCheck::Pass>& StorageCheck::passes() {
  // The last two look rows up one by one, which is slow, so they run only to name what the others noticed.
  static const std::vector<Pass> all = {{KeyKind::document, &StorageCheck::visit_document},
                                        {KeyKind::change, &StorageCheck::visit_change},
                                        {KeyKind::conflict, &StorageCheck::visit_conflict},
                                        {KeyKind::body, &StorageCheck::visit_body},
                                        {KeyKind::blob_use, &StorageCheck::visit_blob_use},
                                        {KeyKind::local, &StorageCheck::visit_local},
                                        {KeyKind::access, &StorageCheck::visit_access},
                                        {KeyKind::document, &StorageCheck::explain_document},
                                        {KeyKind::change, &StorageCheck::explain_change}};
  return all;
}

bool StorageCheck::step(CheckReport& report) {
  const Pass& pass = passes()[pass_];
  if (pass.visit == &StorageCheck::explain_document && resume_at_.empty() && !needs_explaining()) {
    finish(report);
    return false;
  }
  KeyRange range = all_keys(space_, pass.kind);
  if (!resume_at_.empty()) range.begin = std::exchange(resume_at_, {});
  const uint64_t last_key = keys_visited_ + keys_per_step;
  const uint64_t last_byte = found_.body_bytes + found_.attachment_bytes + bytes_per_step;
  try {
    snapshot_->scan(range, Direction::ascending, [&](std::string_view key, std::string_view value) {
      (this->*pass.visit)(key, value, report);
      if (++keys_visited_ >= last_key || found_.body_bytes + found_.attachment_bytes >= last_byte)
        resume_at_ = key_after(key);
      return resume_at_.empty();
    });
  } catch (const Error& error) {
    if (error.name() != "corruption" && error.name() != "io_error") throw;
    if (std::exchange(is_complete_, false)) report.add({"store", "", error.reason()});
  }
  if (!resume_at_.empty() || ++pass_ < passes().size()) return true;
  finish(report);
  return false;
}

double StorageCheck::progress() const {
  const DatabaseState& state = reader_.state();
  const uint64_t keys = 2 * (state.doc_count + state.deleted_count) + state.body_count + 1;
  return std::min(1.0, static_cast<double>(keys_visited_) / static_cast<double>(keys));
}

void StorageCheck::visit_document(std::string_view key, std::string_view value, CheckReport& report) {
  const std::string_view id = key_name(key);
  ++report.documents;
  DocumentRecord record;
  std::string problem;
  try {
    record = decode_record(value);
    problem = shape_problem(record.tree);
  } catch (const Error& error) {
    problem = error.reason();
  }
  if (!problem.empty()) {
    is_complete_ = false;
    return report.add({"tree", std::string(id), problem});
  }

  check_tree(id, record, report);
  check_access(id, record, report);
  ++(record.tree.winner().deleted ? found_.deleted_count : found_.doc_count);
  encode_record(id, record, scratch_, change_);
  change_balance_ += change_hash(record.sequence, change_);
  if (!record.tree.has_conflict()) return;
  ++found_.conflict_count;
  if (!snapshot_->get(make_key(space_, KeyKind::conflict, id), scratch_))
    report.add({"conflict_index", std::string(id), "It has a conflict that the index lacks."});
}

void StorageCheck::check_tree(std::string_view id, const DocumentRecord& record, CheckReport& report) {
  const auto add = [&](std::string problem) { report.add({"tree", std::string(id), std::move(problem)}); };
  const Sequence latest = reader_.state().update_seq;
  if (record.sequence == 0 || record.sequence > latest)
    add(concat("It changed at sequence ", record.sequence, ", but the database has reached ", latest, '.'));
  for (const RevTree::Node& node : record.tree.nodes()) {
    const Sequence body = node.revision.body;
    if (body == 0) {
      if (node.leaf) add(concat("The leaf ", node.revision.id.str(), " has no body."));
    } else if (body > latest) {
      add(node.revision.id.str() + " points to a body that has not been written.");
    } else if (body < awaited_bodies_.size() && awaited_bodies_[body]) {
      add(node.revision.id.str() + " points to another revision's body.");
    } else {
      if (body >= awaited_bodies_.size()) awaited_bodies_.resize(body + 1);
      awaited_bodies_[body] = true;
      ++awaited_count_;
    }
  }
}

void StorageCheck::check_access(std::string_view id, const DocumentRecord& record, CheckReport& report) try {
  visit_access_rows(space_, id, record, [&](std::string_view key, std::string_view row) {
    access_balance_ += access_hash(key, row);
  });
  const DatabaseState& state = reader_.state();
  const bool is_in_backlog =
      record.sequence > state.access_indexed_seq && record.sequence <= state.access_backlog_seq;
  if (state.access_rule != 0 && !is_in_backlog &&
      DocumentAccess::decode(record.access).rule != state.access_rule)
    report.add({"access_index", std::string(id), "The access function has not been applied to it."});
} catch (const Error& error) {
  report.add({"access_index", std::string(id), error.reason()});
}

void StorageCheck::visit_access(std::string_view key, std::string_view value, CheckReport& /*report*/) {
  access_balance_ -= access_hash(key, value);
}

void StorageCheck::visit_change(std::string_view key, std::string_view value, CheckReport& /*report*/) {
  change_balance_ -= change_hash(key_number(key), value);
}

void StorageCheck::visit_conflict(std::string_view key, std::string_view /*value*/, CheckReport& report) {
  const std::optional<DocumentRecord> record = reader_.record(key_name(key));
  if (record && record->tree.has_conflict()) return;
  report.add({"conflict_index", std::string(key_name(key)), "The index lists it, but it has no conflict."});
}

void StorageCheck::visit_body(std::string_view key, std::string_view value, CheckReport& report) {
  const Sequence sequence = key_number(key);
  ++report.revisions;
  ++found_.body_count;
  found_.body_bytes += value.size();
  if (sequence < awaited_bodies_.size() && awaited_bodies_[sequence]) {
    awaited_bodies_[sequence] = false;
    --awaited_count_;
  } else if (is_complete_) {
    report.add({"body", "", concat("The body at sequence ", sequence, " belongs to no document.")});
  }

  Document document;
  try {
    decode_body(value, document);
  } catch (const Error&) {
    document.body.clear();
  }
  if (!is_stored_form(document.body)) add_body_fault(sequence, {"body", "", "The body is damaged."}, report);
  for (const Attachment& attachment : document.attachments) check_attachment(sequence, attachment, report);
}

void StorageCheck::check_attachment(Sequence body, const Attachment& attachment, CheckReport& report) {
  const auto [entry, is_new] = blobs_met_.try_emplace(attachment.blob);
  Blob& blob = entry->second;
  if (is_new) {
    blob = read_blob(attachment);
    ++report.attachments;
    report.attachments_elsewhere += blob.is_elsewhere ? 1 : 0;
    found_.attachment_bytes += blob.is_elsewhere ? 0 : blob.size;
  }
  ++blob.uses;
  const bool agrees = attachment.length == blob.size && attachment.digest == blob.digest;
  if (blob.problem.empty() && agrees) return;
  const std::string problem = blob.problem.empty() ? "has the wrong length or digest." : blob.problem;
  add_body_fault(body, {"attachment", "", concat("The attachment ", attachment.name, ' ', problem)}, report);
}

StorageCheck::Blob StorageCheck::read_blob(const Attachment& attachment) const {
  Blob blob{.size = attachment.length, .digest = attachment.digest};
  Hasher md5(DigestKind::md5);
  Hasher sha256(DigestKind::sha256);
  try {
    reader_.open_attachment(attachment)->for_each_chunk([&](std::string_view chunk) {
      md5.update(chunk);
      sha256.update(chunk);
    });
    blob.digest = "md5-" + to_base64(md5.finish());
    if (sha256.finish() != attachment.blob) blob.problem = "does not match its hash.";
  } catch (const Error& error) {
    blob.is_elsewhere = error.name() == "attachment_elsewhere";
    if (blob.is_elsewhere) return blob;
    // A snapshot does not hold on to files, and a compaction may have removed this one since.
    std::string use;
    if (store_.snapshot()->get(make_key(space_, KeyKind::blob_use, attachment.blob), use))
      blob.problem = error.name() == "corruption" ? "is damaged." : "cannot be read. " + error.reason();
  }
  return blob;
}

void StorageCheck::visit_blob_use(std::string_view key, std::string_view value, CheckReport& report) {
  const BlobUse recorded = decode_blob_use(value);
  const auto met = blobs_met_.extract(std::string(key_name(key)));
  if (!is_complete_) return;
  const std::string content = "the attachment content " + to_hex(key_name(key));
  report.expect_count("uses of " + content, recorded.count, met ? met.mapped().uses : 0);
  if (met) report.expect_count("bytes in " + content, recorded.size, met.mapped().size);
}

void StorageCheck::visit_local(std::string_view key, std::string_view value, CheckReport& report) {
  const Document document = decode_local(key_name(key), value);
  if (!is_stored_form(document.body)) report.add({"body", document.id, "The body is damaged."});
}

void StorageCheck::add_body_fault(Sequence body, Fault fault, CheckReport& report) {
  if (body_faults_.size() < CheckReport::max_listed_faults) {
    body_faults_.emplace(body, std::move(fault));
  } else {
    ++report.fault_count;
  }
}

bool StorageCheck::needs_explaining() const {
  return change_balance_ != 0 || awaited_count_ != 0 || !body_faults_.empty();
}

void StorageCheck::explain_document(std::string_view key, std::string_view value, CheckReport& report) {
  const std::string id(key_name(key));
  DocumentRecord record;
  try {
    record = decode_record(value);
  } catch (const Error&) {
    return;
  }
  for (const RevTree::Node& node : record.tree.nodes()) {
    const Sequence body = node.revision.body;
    if (body < awaited_bodies_.size() && awaited_bodies_[body])
      report.add({"body", id, concat("The body of ", node.revision.id.str(), " is missing.")});
    while (auto waiting = body_faults_.extract(body))
      report.add(
          {waiting.mapped().part, id, concat("In ", node.revision.id.str(), ": ", waiting.mapped().problem)});
  }
  if (change_balance_ == 0 || !is_complete_) return;
  encode_record(id, record, scratch_, change_);
  if (!snapshot_->get(make_key(space_, KeyKind::change, record.sequence), scratch_) || scratch_ != change_)
    report.add({"change", id, concat("Its row at sequence ", record.sequence, " is missing or wrong.")});
}

void StorageCheck::explain_change(std::string_view key, std::string_view value, CheckReport& report) {
  if (change_balance_ == 0 || !is_complete_) return;
  const DocumentHead row = decode_change(key_number(key), value);
  const std::optional<DocumentRecord> record = reader_.record(row.id);
  if (record && record->sequence == row.sequence) return;
  report.add({"change", row.id, concat("The row at sequence ", row.sequence, " is not its latest change.")});
}

void StorageCheck::finish(CheckReport& report) {
  for (auto& [body, fault] : body_faults_) report.add(std::move(fault));
  if (!is_complete_) return;
  for (const auto& [name, blob] : blobs_met_)
    report.expect_count("uses of the attachment content " + to_hex(name), 0, blob.uses);
  if (access_balance_ != 0)
    report.add({"access_index", "", "Its rows are not those that the documents call for."});
  const DatabaseState& state = reader_.state();
  report.expect_count("documents", state.doc_count, found_.doc_count);
  report.expect_count("deleted documents", state.deleted_count, found_.deleted_count);
  report.expect_count("conflicts", state.conflict_count, found_.conflict_count);
  report.expect_count("bodies", state.body_count, found_.body_count);
  report.expect_count("bytes in bodies", state.body_bytes, found_.body_bytes);
  report.expect_count("bytes in attachments", state.attachment_bytes, found_.attachment_bytes);
}

}  // namespace coppice
