#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "database/read_options.hpp"
#include "database/rejected.hpp"
#include "engine/check_report.hpp"
#include "engine/document_write.hpp"
#include "support/function_ref.hpp"

namespace coppice::cli {

class ProgressLine;

/// A database in a data folder or on a server, so that each command is written once. Requests and answers
/// are in the JSON of the HTTP API, and failures are Errors under its names. Long results are visited as they
/// come. One thread at a time may use it.
class AnyDatabase {
 public:
  using JsonVisitor = FunctionRef<void(JsonView)>;
  /// Attachments are stubs. The visitor may change the document.
  using WinnerVisitor = FunctionRef<void(Document& winner, bool has_conflict)>;
  using LeafVisitor = FunctionRef<void(Document& leaf)>;

  virtual ~AnyDatabase() = default;

  /// With no credentials.
  virtual const std::string& name() const = 0;
  /// As `GET /db`.
  virtual Json info() = 0;

  /// The winner, or else `rev`. Of the options, `revs` and `conflicts` apply.
  virtual Json get(const std::string& id, const RevId& rev, const ReadOptions& options) = 0;
  /// In the order asked, with nothing for an unknown id. A winner may be a tombstone.
  virtual std::vector<std::optional<Document>> winners(std::span<const std::string> ids) = 0;
  /// The bytes of one of the document's stubs.
  virtual ContentPtr attachment(const Document& document, const Attachment& stub) = 0;
  /// Every document that is not deleted, in the order of their ids.
  virtual void read_winners(WinnerVisitor visit) = 0;
  /// Every leaf with its history, tombstones included.
  virtual void read_leaves(LeafVisitor visit) = 0;
  /// Every local document.
  virtual void read_local(FunctionRef<void(const Document&)> visit) = 0;

  /// As Database::write.
  virtual std::vector<WriteResult> write(const std::vector<Document>& documents, WriteMode mode) = 0;
  /// How much JSON to write at once.
  virtual size_t batch_bytes() const = 0;

  /// `partition` may be empty.
  virtual void query_view(const std::string& design_id, const std::string& view, const std::string& partition,
                          JsonView options, JsonVisitor visit_row) = 0;
  virtual void find(const std::string& partition, JsonView request, JsonVisitor visit_document) = 0;

  /// These three are those of `/db/_conflicts`. The list ends when `visit` returns false.
  virtual void list_conflicts(FunctionRef<bool(JsonView summary)> visit) = 0;
  virtual Json conflict(const std::string& id) = 0;
  virtual RevId resolve(const std::string& id, JsonView resolution) = 0;

  /// As in rejected.hpp.
  virtual Json list_rejected(const RejectedQuery& query, const RejectedPage& page) = 0;
  virtual Json replay_rejected(JsonView request) = 0;
  virtual uint64_t discard_rejected(const RejectedQuery& query) = 0;

  /// A CheckReport. It has `"from_outside": true` if the storage itself could not be examined.
  virtual Json check(ProgressLine& progress) = 0;
  /// Of the documents and the indexes.
  virtual void start_compaction() = 0;
  virtual bool is_compacting() = 0;

  /// Gives each stub its bytes.
  void open_attachments(Document& document) {
    for (Attachment& stub : document.attachments) stub.content = attachment(document, stub);
  }
  /// Writes one edit, and throws its error.
  WriteResult put(Document document) {
    WriteResult result = std::move(write({std::move(document)}, WriteMode::edit).front());
    if (result.error) throw std::move(*result.error);
    return result;
  }
};

}  // namespace coppice::cli
