#pragma once

#include "cli/data/any_database.hpp"

// What an import does about the documents that a database already has.
namespace coppice::cli {

inline bool is_stub(const Attachment& attachment) { return !attachment.content; }

/// What becomes of a record whose document exists with other content, unless its `_rev` is the current one.
enum class IfDifferent { refuse, replace, skip };

struct ImportRules {
  IfDifferent if_different = IfDifferent::refuse;
  /// A new document keeps the `_rev` and history that it comes with.
  bool keeps_revs = true;
  /// A new document loses the attachments that come without their data, and is not refused for them.
  bool drops_stubs = false;
};

struct RefusedRecord {
  uint64_t line = 0;
  /// Empty if it has none.
  std::string id;
  Error error;

  void write_json(JsonWriter& writer) const;
};

/// Documents, and the line that each came from.
struct LinedDocuments {
  std::vector<Document> documents;
  std::vector<uint64_t> lines;

  void add(Document document, uint64_t line) {
    documents.push_back(std::move(document));
    lines.push_back(line);
  }
  size_t size() const { return lines.size(); }
};

struct ImportBatch {
  LinedDocuments edits;
  /// Records with `_revisions`, which are stored as a replicator would store them.
  LinedDocuments histories;
  /// Records that were no documents.
  std::vector<RefusedRecord> refusals;
  size_t bytes = 0;
};

struct ImportCounts {
  uint64_t written = 0;
  /// The database had them already.
  uint64_t unchanged = 0;
  uint64_t skipped = 0;
  uint64_t refused = 0;
};

struct BatchOutcome {
  /// Apart from the refusals.
  ImportCounts counts;
  std::vector<RefusedRecord> refusals;
  /// What stopped the batch part of the way, through no record's fault.
  std::optional<Error> failure;
};

/// Records of one id take effect in their order.
BatchOutcome write_batch(AnyDatabase& database, ImportBatch batch, ImportRules rules);

}  // namespace coppice::cli
