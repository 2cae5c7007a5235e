#pragma once

#include <future>

#include "cli/data/import_batch.hpp"
#include "cli/formats/record.hpp"

namespace coppice::cli {

struct ImportOptions {
  /// The field that gives each document its id.
  std::optional<std::string> id_field;
  /// Starts the ids of records that have none. It is called at most once.
  std::function<std::string()> id_prefix;
  ImportRules rules;
};

/// Turns records into documents on the caller's thread, while another writes the batch before.
class Importer {
 public:
  /// Called on the caller's thread, in the order of the lines within each batch.
  using OnRefusal = std::function<void(const RefusedRecord&)>;

  Importer(AnyDatabase& database, ImportOptions options, OnRefusal on_refusal);

  /// These two throw whatever failure of the database is not one record's fault.
  void add(Record record);
  void finish();
  /// Waits for the batch that is being written, whatever becomes of it.
  void abandon();

  /// As of the last batch that was waited for.
  const ImportCounts& counts() const { return counts_; }

 private:
  struct Leaf {
    Document document;
    uint64_t line = 0;
  };

  Document document_of(JsonView json);
  void release_leaves();
  void send(ImportBatch& batch);
  void collect();

  AnyDatabase& database_;
  const ImportOptions options_;
  const OnRefusal on_refusal_;
  std::string id_prefix_;
  uint64_t record_count_ = 0;
  /// Adjacent records of one document, which may not all keep their histories.
  std::vector<Leaf> leaves_;

  ImportBatch ordinary_;
  /// Written last, so that a validation function does not judge documents that are older than it.
  ImportBatch designs_;

  ImportCounts counts_;
  /// Last, so that the writing thread ends before anything that it uses.
  std::future<BatchOutcome> writing_;
};

}  // namespace coppice::cli
