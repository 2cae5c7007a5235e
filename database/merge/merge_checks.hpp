#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "database/database.hpp"
#include "database/merge/document_merge.hpp"

namespace coppice {

class ValidateFunction;

/// What a merge and its tombstone must pass: the limit on a document's size, and `validate_doc_update`. They
/// are judged as an admin's writes, so the verdict does not depend on whose sync brought the conflict.
/// Make one for a batch, on a thread that may run scripts.
class MergeChecks {
 public:
  explicit MergeChecks(const Database& database);
  ~MergeChecks();

  /// The revisions that take the step, the merge first, or none and an obstacle.
  struct Outcome {
    std::vector<Document> revisions;
    std::optional<Obstacle> obstacle;
  };
  Outcome try_pair(DocumentMerge& merge, NodeIndex winner, NodeIndex loser);

 private:
  struct Validator {
    std::shared_ptr<const DesignDocument> design;
    /// Made when first needed.
    std::unique_ptr<ValidateFunction> function;
  };

  std::optional<Error> refusal(const Document& proposed, const Document& parent);

  const Database& database_;
  const uint64_t max_document_size_;
  const Json user_context_;
  const std::shared_ptr<const Security> security_;
  std::vector<Validator> validators_;
};

}  // namespace coppice
