#include "cli/data/local_database.hpp"

#include <algorithm>

#include "cli/terminal.hpp"
#include "database/attachments.hpp"
#include "database/check.hpp"
#include "database/conflicts.hpp"
#include "database/find.hpp"
#include "database/folder.hpp"
#include "database/info.hpp"
#include "database/views.hpp"
#include "views/design_document.hpp"

namespace coppice::cli {
namespace {

/// Each batch costs an fsync, and two are in memory at once.
constexpr size_t local_batch_bytes = size_t{2} << 20;
constexpr size_t local_documents_per_read = 100;

Json with_partition(JsonView request, const std::string& partition) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (const JsonMember& member : request.members()) writer.field(member);
  if (!partition.empty()) writer.field("partition", partition);
  writer.end_object();
  return Json::trusted(std::move(text));
}

class LocalDatabase : public AnyDatabase {
 public:
  LocalDatabase(Database database, std::string name)
      : database_(std::move(database)), name_(std::move(name)) {}

  const std::string& name() const override { return name_; }
  Json info() override { return database_info(database_); }

  Json get(const std::string& id, const RevId& rev, const ReadOptions& options) override {
    const ReadResult result = database_.get(id, rev, options);
    return document_json(result.document, result.format(options));
  }

  std::vector<std::optional<Document>> winners(std::span<const std::string> ids) override {
    const DocumentReader reader = database_.store().read();
    const auto heads = reader.heads(std::vector<std::string_view>(ids.begin(), ids.end()));
    std::vector<RevisionRef> found;
    for (const auto& head : heads) {
      if (head) found.push_back({head->id, head->winner()});
    }
    std::vector<Document> loaded = reader.load(found);
    std::vector<std::optional<Document>> documents(ids.size());
    for (size_t index = 0, next = 0; index < ids.size(); ++index) {
      if (heads[index]) documents[index] = std::move(loaded[next++]);
    }
    return documents;
  }

  ContentPtr attachment(const Document& document, const Attachment& stub) override {
    if (!stub.blob.empty()) return open_or_fetch(database_, database_.store().read(), document.id, stub);
    const ReadResult result =
        database_.get(document.id, document.rev(), {.attachments = true, .only_attachment = stub.name});
    for (const Attachment& stored : result.document.attachments) {
      if (stored.name == stub.name) return stored.content;
    }
    throw not_found("Document is missing attachment");
  }

  void read_winners(WinnerVisitor visit) override {
    const DocumentReader reader = database_.store().read();
    IdRange rest;
    for (std::vector<DocumentHead> heads; !(heads = reader.list(rest, reader.batch_size())).empty();) {
      rest.resume_after(heads.back().id);
      std::vector<Document> documents = reader.load_winners(heads);
      for (size_t index = 0; index < heads.size(); ++index)
        visit(documents[index], heads[index].leaves.size() > 1 && !heads[index].leaves[1].deleted);
    }
  }

  void read_leaves(LeafVisitor visit) override {
    const DocumentReader reader = database_.store().read();
    Sequence reached = 0;
    for (std::vector<DocumentHead> heads; !(heads = reader.changes(reached, reader.batch_size())).empty();) {
      reached = heads.back().sequence;
      std::vector<RevisionRequest> requests;
      for (DocumentHead& head : heads)
        requests.push_back({std::move(head.id), RevisionRequest::Which::all_leaves});
      database_.read(requests, {.revs = true}, [&](size_t /*index*/, std::span<ReadResult> leaves) {
        for (ReadResult& leaf : leaves) {
          if (!leaf.missing) visit(leaf.document);
        }
        return true;
      });
    }
  }

  std::vector<WriteResult> write(const std::vector<Document>& documents, WriteMode mode) override {
    return database_.write(documents, mode);
  }
  size_t batch_bytes() const override { return local_batch_bytes; }

  void query_view(const std::string& design_id, const std::string& view, const std::string& partition,
                  JsonView options, JsonVisitor visit_row) override {
    ViewQuery query;
    query.set_all(options);
    if (!partition.empty()) query.partition = partition;
    for (const RowCursorPtr rows = coppice::query_view(database_, design_id, view, query);
         rows->has_next();) {
      Payload row;
      rows->append_next(row);
      visit_row(JsonView::trusted(row.read_all()));
    }
  }

  void find(const std::string& partition, JsonView request, JsonVisitor visit_document) override {
    FindCursor cursor(database_, mango::FindQuery::parse(with_partition(request, partition)));
    while (!cursor.is_done()) cursor.read(visit_document);
  }

  void list_conflicts(FunctionRef<bool(JsonView)> visit) override {
    for (std::optional<std::string> start = ""; start;) {
      ConflictPage page = coppice::list_conflicts(database_, *start, max_conflict_page);
      for (const ConflictSummary& summary : page.rows) {
        if (!visit(to_json(summary))) return;
      }
      start = std::move(page.next);
    }
  }
  Json conflict(const std::string& id) override { return to_json(read_conflict(database_, id)); }
  RevId resolve(const std::string& id, JsonView resolution) override {
    return resolve_conflict(database_, id, Resolution::parse(resolution));
  }

  void read_local(FunctionRef<void(const Document&)> visit) override {
    const DocumentReader reader = database_.store().read();
    for (IdRange range;;) {
      const std::vector<Document> page = reader.list_local(range, local_documents_per_read);
      if (page.empty()) return;
      for (const Document& document : page) visit(document);
      range.resume_after(page.back().id);
    }
  }

  Json list_rejected(const RejectedQuery& query, const RejectedPage& page) override {
    return coppice::list_rejected(database_, query, page);
  }
  Json replay_rejected(JsonView request) override { return coppice::replay_rejected(database_, request); }
  uint64_t discard_rejected(const RejectedQuery& query) override {
    return coppice::discard_rejected(database_, query);
  }

  Json check(ProgressLine& progress) override {
    DatabaseCheck check(database_);
    while (check.step()) progress.show_uncounted(check.progress());
    return to_json(check.report());
  }

  void start_compaction() override {
    database_.store().compact_in_background();
    clean_up_views(database_);
    const auto designs = database_.designs();
    for (const auto& design : *designs) compact_views(database_, design->id);
  }

  bool is_compacting() override {
    const auto designs = database_.designs();
    return database_.store().is_compacting() ||
           std::any_of(designs->begin(), designs->end(), [&](const auto& design) {
             return view_index_info(database_, design->id)["compact_running"].is_true();
           });
  }

 private:
  const Database database_;
  const std::string name_;
};

}  // namespace

std::unique_ptr<AnyDatabase> local_database(Database database, std::string name) {
  return std::make_unique<LocalDatabase>(std::move(database), std::move(name));
}

}  // namespace coppice::cli
