#include "cli/data/importer.hpp"

#include <algorithm>

#include "engine/rev_tree.hpp"
#include "support/encoding.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

/// What a record costs in a batch beyond its own text, so that tiny ones make no huge batch.
constexpr size_t record_overhead_bytes = 200;
/// Design documents wait for the end of the file, unless they take more memory than this.
constexpr size_t max_waiting_design_bytes = size_t{128} << 20;
/// The last bytes of an id that is made here are the record's number, so listings keep the file's order.
constexpr int number_bytes = 5;

std::string id_in(JsonView json, const std::string& field) {
  const JsonView value = json[field];
  if (!value.is_string() && !value.is_number())
    throw Error("illegal_docid", concat("The record has no text or number in `", field, "` to be its id."));
  std::string id = value.is_string() ? value.string() : std::string(value.text());
  check_document_id(id);
  return id;
}

bool has_history(const Document& document, JsonView json) {
  return document.revs.size() > 1 || (!document.revs.empty() && json["_revisions"].exists());
}

bool keeps_history(const Document& document, const ImportRules& rules) {
  return rules.keeps_revs && !(rules.drops_stubs && std::any_of(document.attachments.begin(),
                                                                document.attachments.end(), is_stub));
}

}  // namespace

Importer::Importer(AnyDatabase& database, ImportOptions options, OnRefusal on_refusal)
    : database_(database), options_(std::move(options)), on_refusal_(std::move(on_refusal)) {}

void Importer::add(Record record) {
  ++record_count_;
  ImportBatch* batch = &ordinary_;
  try {
    if (!record.json.exists()) throw bad_request(std::move(record.problem));
    Document document = document_of(record.json);
    if (is_design_id(document.id)) batch = &designs_;
    const bool is_leaf = has_history(document, record.json);
    if (!leaves_.empty() && (!is_leaf || leaves_.back().document.id != document.id)) release_leaves();
    if (!is_leaf) {
      batch->edits.add(std::move(document), record.line);
    } else if (options_.rules.keeps_revs && !options_.rules.drops_stubs) {
      batch->histories.add(std::move(document), record.line);
    } else {
      leaves_.push_back({std::move(document), record.line});
    }
  } catch (const Error& error) {
    if (error.name() == "interrupted" || error.name() == "io_error") throw;
    batch->refusals.push_back({record.line, record.json["_id"].string(), error});
  }
  batch->bytes += record.json.text().size() + record_overhead_bytes;
  if (batch->bytes >= (batch == &designs_ ? max_waiting_design_bytes : database_.batch_bytes())) send(*batch);
}

void Importer::finish() {
  if (!leaves_.empty()) release_leaves();
  send(ordinary_);
  send(designs_);
  collect();
}

void Importer::abandon() {
  try {
    collect();
  } catch (const Error&) {
    // The caller has a failure to report already.
  }
}

Document Importer::document_of(JsonView json) {
  Document document = parse_document(json);
  if (options_.id_field) {
    std::string id = id_in(json, *options_.id_field);
    // Its revisions are those of the document that it was.
    if (id != document.id) document.revs.clear();
    document.id = std::move(id);
  }
  if (is_local_id(document.id) || document.id.empty()) document.revs.clear();
  if (!document.id.empty()) return document;

  if (id_prefix_.empty()) id_prefix_ = options_.id_prefix();
  std::string number;
  for (int place = number_bytes - 1; place >= 0; --place)
    number += static_cast<char>(record_count_ >> 8 * place);
  document.id = id_prefix_ + to_hex(number);
  return document;
}

// As edits, each leaf of a document would take the place of the one before it, so only the winner is one.
void Importer::release_leaves() {
  std::vector<Leaf> leaves = std::exchange(leaves_, {});
  RevTree tree;
  // Each leaf's place, from 1, stands for the sequence of its body.
  Sequence place = 0;
  for (const Leaf& leaf : leaves)
    tree.merge({std::span(leaf.document.revs).first(1), leaf.document.deleted, ++place});
  const Leaf& winner = leaves[tree.winner().body - 1];
  const bool is_tree_kept = keeps_history(winner.document, options_.rules);
  ImportBatch& batch = is_design_id(winner.document.id) ? designs_ : ordinary_;
  // Their text was counted when it was read, perhaps in a batch that has been sent since.
  batch.bytes += record_overhead_bytes;
  for (Leaf& leaf : leaves) {
    if (is_tree_kept && keeps_history(leaf.document, options_.rules)) {
      batch.histories.add(std::move(leaf.document), leaf.line);
    } else if (&leaf == &winner) {
      batch.edits.add(std::move(leaf.document), leaf.line);
    } else if (leaf.document.deleted) {
      ++counts_.skipped;
    } else {
      batch.refusals.push_back(
          {leaf.line, leaf.document.id,
           Error("conflict",
                 "It is a losing side of a conflict, and only the winner can be a new revision.")});
    }
  }
}

void Importer::send(ImportBatch& batch) {
  if (batch.bytes == 0) return;
  collect();
  writing_ = std::async(std::launch::async, write_batch, std::ref(database_), std::exchange(batch, {}),
                        options_.rules);
}

void Importer::collect() {
  if (!writing_.valid()) return;
  BatchOutcome outcome = writing_.get();
  counts_.written += outcome.counts.written;
  counts_.unchanged += outcome.counts.unchanged;
  counts_.skipped += outcome.counts.skipped;
  counts_.refused += outcome.refusals.size();
  std::stable_sort(
      outcome.refusals.begin(), outcome.refusals.end(),
      [](const RefusedRecord& one, const RefusedRecord& other) { return one.line < other.line; });
  for (const RefusedRecord& refusal : outcome.refusals) on_refusal_(refusal);
  if (outcome.failure) throw std::move(*outcome.failure);
}

}  // namespace coppice::cli
