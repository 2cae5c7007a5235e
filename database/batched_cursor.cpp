#include "database/batched_cursor.hpp"

#include <algorithm>

#include "database/folder.hpp"

namespace coppice {

uint64_t row_limit(const Database& database, const ViewQuery& query) {
  const std::shared_ptr<const Settings> settings = database.folder().settings();
  const uint64_t most = query.partition ? settings->partition_query_limit : settings->query_limit;
  if (query.limit != ViewQuery::unlimited && query.limit > most) {
    throw Error("query_parse_error", concat("Limit is too large, must not exceed ", most));
  }
  return std::min(query.limit, most);
}

BatchedCursor::BatchedCursor(Database database, const ViewQuery& query)
    : database_(std::move(database)),
      include_options_{.conflicts = query.conflicts.value_or(false), .attachments = query.attachments},
      remaining_(row_limit(database_, query)) {}

bool BatchedCursor::has_next() {
  if (next_ < rows_.size()) return true;
  if (remaining_ == 0) return false;
  text_.clear();
  rows_.clear();
  heads_.clear();
  next_ = 0;
  fill(std::min<uint64_t>(remaining_, max_batch_rows));
  remaining_ = rows_.empty() ? 0 : remaining_ - rows_.size();
  return !rows_.empty();
}

void BatchedCursor::append_next(Payload& out) {
  const size_t start = next_ == 0 ? 0 : rows_[next_ - 1].text_end;
  const Row& row = rows_[next_++];
  out.text().append(1, '{').append(text_, start, row.text_end - start);
  if (row.has_doc) out.text() += row.document ? R"(,"doc":)" : R"(,"doc":null)";
  if (row.document) documents_.append(out, *row.document);
  out.text() += '}';
}

void BatchedCursor::end_row() { rows_.push_back({.text_end = text_.size()}); }

void BatchedCursor::end_row_with_document(std::optional<DocumentHead> head) {
  rows_.push_back({.text_end = text_.size(), .has_doc = true});
  if (!head || head->winner().deleted) return;
  rows_.back().document = heads_.size();
  heads_.push_back(std::move(*head));
}

void BatchedCursor::load_documents(const DocumentReader& reader) {
  if (!heads_.empty()) documents_ = IncludedDocuments(database_, reader, heads_, include_options_);
}

}  // namespace coppice
