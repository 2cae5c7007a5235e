#include "cli/data/import_batch.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "database/merge/values.hpp"
#include "support/json_writer.hpp"

namespace coppice::cli {
namespace {

/// One bad document fails a whole write with these.
constexpr std::array<std::string_view, 8> document_faults = {
    "bad_request",        "illegal_docid",        "doc_validation", "missing_stub",
    "document_too_large", "attachment_too_large", "too_large",      "invalid_design_doc"};
/// Existing documents are loaded so many at a time. They may be far larger than the records.
constexpr size_t documents_compared_at_once = 1000;

Error explained(const Error& error) {
  if (error.name() == "missing_stub") {
    return {error.name(),
            "An attachment has no data. Make the dump with attachments=true, or give --drop-stubs."};
  }
  return error.name().ends_with("too_large") ? Error(error.name(), "It is larger than the database allows.")
                                             : error;
}

class BatchWriter {
 public:
  BatchWriter(AnyDatabase& database, const ImportRules& rules, BatchOutcome& outcome)
      : database_(database), rules_(rules), outcome_(outcome) {}

  void write_histories(LinedDocuments records) {
    count(records, save(records.documents, WriteMode::replicate));
  }

  /// Most imports are of new documents with no `_rev`, so those are written without a look first.
  void write_edits(LinedDocuments records) {
    const auto needs_look = [](const Document& document) {
      return !document.revs.empty() ||
             std::any_of(document.attachments.begin(), document.attachments.end(), is_stub);
    };
    if (std::any_of(records.documents.begin(), records.documents.end(), needs_look))
      return reconcile(std::move(records));
    const std::vector<WriteResult> results = save(records.documents, WriteMode::edit);
    LinedDocuments existing;
    for (size_t index = 0; index < records.size(); ++index) {
      if (results[index].error && results[index].error->name() == "conflict") {
        existing.add(std::move(records.documents[index]), records.lines[index]);
      } else {
        count(records, index, results[index]);
      }
    }
    reconcile(std::move(existing));
  }

 private:
  /// In rounds, none of which has an id twice.
  void reconcile(LinedDocuments records) {
    std::unordered_map<std::string, size_t> next_round;
    std::vector<LinedDocuments> rounds;
    size_t first_open = 0;
    for (size_t index = 0; index < records.size(); ++index) {
      size_t& round = next_round[records.documents[index].id];
      round = std::max(round, first_open);
      if (round == rounds.size()) rounds.emplace_back();
      rounds[round].add(std::move(records.documents[index]), records.lines[index]);
      if (rounds[round++].size() >= documents_compared_at_once) first_open = round;
    }
    for (LinedDocuments& round : rounds) reconcile_round(std::move(round));
  }

  void reconcile_round(LinedDocuments records) {
    std::vector<std::string> ids;
    for (const Document& document : records.documents) ids.push_back(document.id);
    const std::vector<std::optional<Document>> winners = database_.winners(ids);
    LinedDocuments edits;
    LinedDocuments copies;
    for (size_t index = 0; index < records.size(); ++index) {
      Document& record = records.documents[index];
      const std::optional<Document>& winner = winners[index];
      if (!winner || (winner->deleted && !record.deleted)) {
        // Without its attachments it is other content, which must not share the revision's name.
        const bool is_stripped = rules_.drops_stubs && std::erase_if(record.attachments, is_stub) > 0;
        if (winner || is_stripped || !rules_.keeps_revs) record.revs.clear();
      } else if (!may_replace(*winner, record, records.lines[index])) {
        continue;
      } else {
        record.revs = {winner->rev()};
        if (rules_.drops_stubs) drop_stubs_unknown_to(*winner, record);
      }
      LinedDocuments& group = winner || record.revs.empty() ? edits : copies;
      group.add(std::move(record), records.lines[index]);
    }
    count(copies, save(copies.documents, WriteMode::replicate));
    count(edits, save(edits.documents, WriteMode::edit));
  }

  static void drop_stubs_unknown_to(const Document& winner, Document& record) {
    std::unordered_set<std::string_view> stored;
    for (const Attachment& attachment : winner.attachments) stored.insert(attachment.name);
    std::erase_if(record.attachments,
                  [&](const Attachment& given) { return is_stub(given) && !stored.contains(given.name); });
  }

  /// If not, the record has been counted.
  bool may_replace(const Document& winner, const Document& record, uint64_t line) {
    if (has_same_content(winner, record)) {
      ++outcome_.counts.unchanged;
    } else if (record.rev() == winner.rev() || rules_.if_different == IfDifferent::replace) {
      return true;
    } else if (rules_.if_different == IfDifferent::skip) {
      ++outcome_.counts.skipped;
    } else {
      const Error error(
          "conflict", "The database has another version. Choose with --existing replace or --existing skip.");
      outcome_.refusals.push_back({line, record.id, error});
    }
    return false;
  }

  bool has_same_content(const Document& winner, const Document& record) {
    if (winner.deleted || record.deleted) return winner.deleted == record.deleted;
    if (!same_value(JsonView::trusted(winner.body), JsonView::trusted(record.body))) return false;
    std::unordered_map<std::string_view, const Attachment*> stored;
    for (const Attachment& attachment : winner.attachments) stored.emplace(attachment.name, &attachment);
    for (const Attachment& given : record.attachments) {
      const auto found = stored.extract(given.name);
      if (!found && is_stub(given) && rules_.drops_stubs) continue;
      if (!found || (!is_stub(given) && !has_same_bytes(winner, *found.mapped(), given))) return false;
    }
    return stored.empty();
  }

  // Digests will not do: CouchDB's are of the bytes as it has compressed them.
  bool has_same_bytes(const Document& winner, const Attachment& stored, const Attachment& given) {
    return stored.content_type == given.content_type && stored.length == given.length &&
           database_.attachment(winner, stored)->read_all() == given.content->read_all();
  }

  /// A write that fails for one document's fault is halved until that one is alone.
  std::vector<WriteResult> save(const std::vector<Document>& documents, WriteMode mode) {
    if (documents.empty()) return {};
    try {
      return database_.write(documents, mode);
    } catch (const Error& error) {
      if (std::find(document_faults.begin(), document_faults.end(), error.name()) == document_faults.end())
        throw;
      if (documents.size() == 1) return {{.error = error}};
    }
    const auto middle = documents.begin() + static_cast<ptrdiff_t>(documents.size() / 2);
    std::vector<WriteResult> results = save({documents.begin(), middle}, mode);
    for (WriteResult& result : save({middle, documents.end()}, mode)) results.push_back(std::move(result));
    return results;
  }

  void count(const LinedDocuments& records, const std::vector<WriteResult>& results) {
    for (size_t index = 0; index < records.size(); ++index) count(records, index, results[index]);
  }

  void count(const LinedDocuments& records, size_t index, const WriteResult& result) {
    if (result.error) {
      outcome_.refusals.push_back(
          {records.lines[index], records.documents[index].id, explained(*result.error)});
    } else {
      ++outcome_.counts.written;
    }
  }

  AnyDatabase& database_;
  const ImportRules& rules_;
  BatchOutcome& outcome_;
};

}  // namespace

void RefusedRecord::write_json(JsonWriter& writer) const {
  writer.begin_object().field("line", line);
  if (!id.empty()) writer.field("id", id);
  writer.field("error", error.name()).field("reason", error.what()).end_object();
}

BatchOutcome write_batch(AnyDatabase& database, ImportBatch batch, ImportRules rules) {
  BatchOutcome outcome{.refusals = std::move(batch.refusals)};
  try {
    BatchWriter writer(database, rules, outcome);
    writer.write_histories(std::move(batch.histories));
    writer.write_edits(std::move(batch.edits));
  } catch (...) {
    outcome.failure = current_error();
  }
  return outcome;
}

}  // namespace coppice::cli
