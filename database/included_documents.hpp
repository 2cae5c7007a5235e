#pragma once

#include <span>
#include <string>
#include <vector>

#include "database/database.hpp"

namespace coppice {

struct IncludeOptions {
  /// Add `_conflicts`.
  bool conflicts = false;
  /// Give attachments in base64 rather than as stubs.
  bool attachments = false;
};

/// The documents of a batch of rows, for `include_docs`, as the database's user may see them.
class IncludedDocuments {
 public:
  IncludedDocuments() = default;
  /// Loads each head's first leaf, which may be a tombstone, together: pass about reader.batch_size() heads.
  /// To include another revision that has a body, put it first. Afterwards neither argument is needed.
  IncludedDocuments(const Database& database, const DocumentReader& reader,
                    std::span<const DocumentHead> heads, IncludeOptions options = {});

  size_t size() const { return documents_.size(); }
  /// Null if it is hidden from the user.
  const Document* find(size_t index) const;
  /// Appends one JSON value: the document, or null if it is hidden. A Payload reads attachments as it is
  /// sent.
  void append(Payload& out, size_t index) const;
  void append(std::string& out, size_t index) const;

 private:
  std::vector<ReadResult> documents_;
};

}  // namespace coppice
