#pragma once

#include <cstddef>

#include "engine/document.hpp"

// A revision, an attachment or a document takes many times the memory of its shortest text, so their numbers
// are bounded as well as a request's bytes. Past these, Error "too_large", at which replicators halve a
// batch.
namespace coppice {

/// A thousand times the usual `_revs_limit`.
inline constexpr size_t max_history_length = 1'000'000;
inline constexpr size_t max_attachments_per_document = 100'000;

/// Check a count before making room for it.
void check_history_length(size_t revisions);
void check_attachment_count(size_t attachments);

/// Counts the documents of one request as they are parsed.
class WriteTally {
 public:
  void add(const Document& document);

 private:
  size_t documents_ = 0;
  size_t revisions_ = 0;
  size_t attachments_ = 0;
};

}  // namespace coppice
