#include "engine/access/access_index.hpp"

#include <utility>

#include "engine/database_transaction.hpp"

namespace coppice {
namespace {

/// Built in `key`.
std::string_view row_key(std::string& key, uint64_t space, std::string_view principal, Sequence sequence) {
  key.clear();
  put_ordered(key, space);
  key += static_cast<char>(KeyKind::access);
  put_sized(key, principal);
  put_ordered(key, sequence);
  return key;
}

Sequence row_of(const Tenure& tenure, Sequence change) {
  return tenure.left_at != 0 ? tenure.left_at : change;
}

/// Visits the tenures that have rows. Of two that would share one, the later has it.
void visit_tenures(const DocumentAccess& access, Sequence change, FunctionRef<void(const Tenure&)> visit) {
  const std::vector<Tenure>& tenures = access.tenures;
  for (size_t index = 0; index < tenures.size(); ++index) {
    const bool is_hidden = index + 1 < tenures.size() &&
                           tenures[index + 1].principal == tenures[index].principal &&
                           row_of(tenures[index + 1], change) == row_of(tenures[index], change);
    if (!is_hidden) visit(tenures[index]);
  }
}

/// The tenure that has this row, or null.
const Tenure* owner_of_row(const DocumentAccess& access, Sequence change, std::string_view principal,
                           Sequence row) {
  const Tenure* owner = nullptr;
  auto tenure = std::partition_point(access.tenures.begin(), access.tenures.end(),
                                     [&](const Tenure& other) { return other.principal < principal; });
  for (; tenure != access.tenures.end() && tenure->principal == principal; ++tenure) {
    if (row_of(*tenure, change) == row) owner = &*tenure;
  }
  return owner;
}

/// Null if it has several.
const Revision* only_leaf(const RevTree& tree) {
  const Revision* found = nullptr;
  for (const RevTree::Node& node : tree.nodes()) {
    if (node.leaf && std::exchange(found, &node.revision)) return nullptr;
  }
  return found;
}

void encode_row(std::string& value, std::string_view id, const Tenure& tenure, const Revision* leaf) {
  value.clear();
  put_sized(value, id);
  if (!leaf || tenure.from == 0 || tenure.until != 0 || tenure.left_at != 0) return;
  put_varint(value, tenure.from);
  leaf->id.encode(value);
  put_varint(value, leaf->body << 1 | (leaf->deleted ? 1 : 0));
}

AccessRow decode_row(Sequence sequence, std::string_view value) {
  ByteReader reader(value);
  AccessRow row{.sequence = sequence, .id = reader.sized()};
  if (reader.empty()) return row;
  row.since = reader.varint();
  RevId rev = RevId::decode(reader);
  const uint64_t tagged = reader.varint();
  row.leaf = Revision{.id = std::move(rev), .deleted = (tagged & 1) != 0, .body = tagged >> 1};
  return row;
}

bool has_new_body(const OpenDocument& document) {
  const auto nodes = document.record.tree.nodes();
  return std::any_of(nodes.begin(), nodes.end(), [&](const RevTree::Node& node) {
    return node.revision.body > document.stored_sequence;
  });
}

}  // namespace

void AccessIndexWriter::save(OpenDocument& document, std::string& value) {
  const DocumentRecord& record = document.record;
  if (state_.access_rule == 0 && record.access.empty()) return;
  DocumentAccess stored = DocumentAccess::decode(record.access);
  if (!document.access && !record.tree.empty() && record.sequence == document.stored_sequence) {
    stored.trim(record.tree);
    return stored.encode(value);
  }

  DocumentAccess access = record.tree.empty() ? DocumentAccess() : updated(document, stored);
  visit_tenures(stored, document.stored_sequence, [&](const Tenure& tenure) {
    const Sequence row = row_of(tenure, document.stored_sequence);
    if (!owner_of_row(access, record.sequence, tenure.principal, row))
      transaction_.erase(row_key(key_, space_, tenure.principal, row));
  });
  const Revision* const leaf = only_leaf(record.tree);
  visit_tenures(access, record.sequence, [&](const Tenure& tenure) {
    const Sequence row = row_of(tenure, record.sequence);
    const Tenure* const before = owner_of_row(stored, document.stored_sequence, tenure.principal, row);
    if (tenure.left_at != 0 && before && before->left_at != 0) return;
    encode_row(row_, document.id, tenure, leaf);
    transaction_.put(row_key(key_, space_, tenure.principal, row), row_);
  });
  access.encode(value);
  for (Tenure& tenure : access.tenures) {
    if (row_of(tenure, record.sequence) == record.sequence) concerned_.push_back(std::move(tenure.principal));
  }
}

DocumentAccess AccessIndexWriter::updated(OpenDocument& document, const DocumentAccess& stored) {
  const DocumentRecord& record = document.record;
  const bool is_labelled = document.access.has_value();
  DocumentAccess access = is_labelled ? std::move(*document.access) : DocumentAccess(stored);
  if (is_design_id(document.id)) {
    access.rule = state_.access_rule;
    access.labels = design_labels();
  } else if (!is_labelled && has_new_body(document)) {
    access.rule = 0;
  }
  if (state_.access_rule == 0) return access;

  if (access.rule != state_.access_rule) {
    if (state_.access_backlog_seq == 0) state_.access_indexed_seq = record.sequence - 1;
    state_.access_indexed_seq = std::min(state_.access_indexed_seq, record.sequence - 1);
    state_.access_backlog_seq = std::max(state_.access_backlog_seq, record.sequence);
    return access;
  }
  access.trim(record.tree);
  // Whoever follows the rows must start again once one has been dropped.
  if (!access.review(record.tree, record.sequence, std::max(record.sequence, access.rule)))
    ++state_.rules_version;
  return access;
}

void visit_access_rows(uint64_t space, std::string_view id, const DocumentRecord& record,
                       FunctionRef<void(std::string_view, std::string_view)> visit) {
  if (record.access.empty()) return;
  const Revision* const leaf = only_leaf(record.tree);
  std::string key;
  std::string value;
  visit_tenures(DocumentAccess::decode(record.access), record.sequence, [&](const Tenure& tenure) {
    encode_row(value, id, tenure, leaf);
    visit(row_key(key, space, tenure.principal, row_of(tenure, record.sequence)), value);
  });
}

bool take_labels(OpenDocument& document, uint64_t rule, const Relabelled& done) {
  DocumentAccess access = DocumentAccess::decode(document.record.access);
  if (document.stored_sequence != done.sequence || access.rule == rule) return false;
  document.access = {.rule = rule, .labels = done.labels, .tenures = std::move(access.tenures)};
  if (!access.labels.empty() && !done.labels.empty()) {
    Sequence& first = document.access->labels.front().from;
    first = std::min(first, access.labels.front().from);
  }
  return true;
}

void shorten_backlog(DatabaseState& state, const Relabelling& work) {
  if (state.access_backlog_seq == 0 || work.from > state.access_indexed_seq) return;
  state.access_indexed_seq = std::max(state.access_indexed_seq, work.through);
  if (state.access_indexed_seq >= state.access_backlog_seq)
    state.access_indexed_seq = state.access_backlog_seq = 0;
}

void change_access_rule(DatabaseState& state, uint64_t fingerprint) {
  if (fingerprint == state.access_fingerprint) return;
  state.access_fingerprint = fingerprint;
  state.access_indexed_seq = 0;
  const bool has_work = fingerprint != 0 && state.doc_count + state.deleted_count > 0;
  state.access_backlog_seq = has_work ? state.update_seq : 0;
  // It takes a sequence of its own, which sets what members saw before it apart from what they see after.
  ++state.update_seq;
  state.access_rule = fingerprint != 0 ? state.update_seq : 0;
}

void DocumentReader::scan_access(std::string_view principal, Sequence after, Sequence through,
                                 Direction direction, FunctionRef<bool(const AccessRow&)> visit) const {
  if (after >= through) return;
  KeyRange range;
  const size_t prefix_size = row_key(range.begin, space_, principal, 0).size() - 1;
  row_key(range.begin, space_, principal, after + 1);
  row_key(range.end, space_, principal, through + 1);
  snapshot_->scan(range, direction, [&](std::string_view key, std::string_view value) {
    return visit(decode_row(ByteReader(key.substr(prefix_size)).ordered(), value));
  });
}

}  // namespace coppice
