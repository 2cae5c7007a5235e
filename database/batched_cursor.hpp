#pragma once

#include <optional>
#include <string>
#include <vector>

#include "database/included_documents.hpp"
#include "views/view_query.hpp"

namespace coppice {

/// How many rows the query may give. Throws Error "query_parse_error" if it asks for more than the settings
/// allow.
uint64_t row_limit(const Database& database, const ViewQuery& query);

/// A RowCursor that is filled a batch at a time, and loads each batch's documents together.
class BatchedCursor : public RowCursor {
 public:
  bool has_next() final;
  void append_next(Payload& out) final;

 protected:
  /// A batch is about one chunk of a reply.
  static constexpr size_t max_batch_rows = 1024;
  static constexpr size_t max_batch_bytes = 128 << 10;

  BatchedCursor(Database database, const ViewQuery& query);

  /// Adds the next rows, up to `wanted`, which is at least one. Adding none ends the result.
  virtual void fill(size_t wanted) = 0;

  /// Append a row's members here, without braces, and then call one of the `end_row` methods.
  std::string& row_text() { return text_; }
  void end_row();
  /// Adds `doc`: the head's first leaf, or null. Call load_documents once the batch is complete.
  void end_row_with_document(std::optional<DocumentHead> head);
  void load_documents(const DocumentReader& reader);
  bool is_batch_full(size_t wanted) const {
    return rows_.size() >= wanted || text_.size() >= max_batch_bytes;
  }
  size_t batch_rows() const { return rows_.size(); }

  const Database database_;

 private:
  struct Row {
    size_t text_end;
    bool has_doc = false;
    std::optional<size_t> document;
  };

  const IncludeOptions include_options_;
  uint64_t remaining_;
  std::string text_;
  std::vector<Row> rows_;
  size_t next_ = 0;
  std::vector<DocumentHead> heads_;
  IncludedDocuments documents_;
};

}  // namespace coppice
