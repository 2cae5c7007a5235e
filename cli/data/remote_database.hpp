#pragma once

#include "cli/data/any_database.hpp"
#include "cli/remote_client.hpp"

namespace coppice::cli {

/// A database on a Coppice server, or on any other that has CouchDB's API.
class RemoteDatabase : public AnyDatabase {
 public:
  explicit RemoteDatabase(replication::RemoteAddress address) : client_(std::move(address)) {}

  void create_if_missing();

  const std::string& name() const override { return client_.url(); }
  Json info() override { return client_.get(""); }

  Json get(const std::string& id, const RevId& rev, const ReadOptions& options) override;
  std::vector<std::optional<Document>> winners(std::span<const std::string> ids) override;
  ContentPtr attachment(const Document& document, const Attachment& stub) override;
  void read_winners(WinnerVisitor visit) override;
  void read_leaves(LeafVisitor visit) override;
  void read_local(FunctionRef<void(const Document&)> visit) override;

  std::vector<WriteResult> write(const std::vector<Document>& documents, WriteMode mode) override;
  size_t batch_bytes() const override { return replication::Tuning().batch_bytes; }

  void query_view(const std::string& design_id, const std::string& view, const std::string& partition,
                  JsonView options, JsonVisitor visit_row) override;
  void find(const std::string& partition, JsonView request, JsonVisitor visit_document) override;

  void list_conflicts(FunctionRef<bool(JsonView)> visit) override;
  Json conflict(const std::string& id) override;
  RevId resolve(const std::string& id, JsonView resolution) override;

  Json list_rejected(const RejectedQuery& query, const RejectedPage& page) override;
  Json replay_rejected(JsonView request) override;
  uint64_t discard_rejected(const RejectedQuery& query) override;

  Json check(ProgressLine& progress) override;
  void start_compaction() override;
  bool is_compacting() override;

  // What couch_conflicts.hpp and couch_check.hpp build on.

  RemoteClient& client() { return client_; }
  /// Visits the `rows`, `docs` or `results` of a reply of any length. With a body, it is a POST.
  void read_rows(std::string path, JsonView body, JsonVisitor visit);
  /// Visits the rows of `_changes`, with every leaf, a page at a time.
  void read_changes(FunctionRef<void(JsonView rows)> visit_page);
  /// Visits what `_bulk_get` answers for each leaf in a page of changes: `{"ok": …}` or `{"error": …}`.
  void fetch_leaves(JsonView changes, JsonVisitor visit);
  std::vector<Json> design_documents();

 private:
  /// Whether the server has `_conflicts` and `_check`.
  bool is_coppice();
  std::string rejected_path(const RejectedQuery& query);

  RemoteClient client_;
  std::optional<bool> is_coppice_;
  std::vector<std::string> compacted_designs_;
};

}  // namespace coppice::cli
