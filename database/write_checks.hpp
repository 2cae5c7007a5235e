#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "database/database.hpp"
#include "database/settings.hpp"

namespace coppice {

/// Everything that a batch of documents must pass before it is committed. It runs on the writer's own thread,
/// so a slow script or password holds up nobody else.
class WriteChecks {
 public:
  /// A document that was turned away, and its place in the batch.
  struct Refusal {
    size_t index = 0;
    WriteResult result;
    Document document;
  };

  WriteChecks(const Database& database, WriteMode mode);

  /// Gives ids to documents that have none, lets the system rules change them, and moves those that are
  /// refused out of `documents`. Throws if any is malformed or too large.
  std::vector<Refusal> run(std::vector<Document>& documents) const;
  /// Keeps refused replicated revisions for an admin: see rejected.hpp. Not those of a system database, which
  /// may hold passwords, nor design documents, which a replay would install unread.
  void keep(std::span<const Refusal> refusals) const;
  /// The results of the whole batch, from those of the documents that passed.
  static std::vector<WriteResult> combine(std::vector<WriteResult> written,
                                          std::span<const Refusal> refusals);

  /// As they were when the checks began.
  const MergeRules& merge_rules() const { return *merge_rules_; }
  /// Whether a replicated revision that is known only as an ancestor is checked, and so may be given its
  /// body.
  bool fills_ancestors() const;

 private:
  /// What a database held of a document when it was checked.
  struct Past {
    /// False for a document that is exempt, is already refused, or is a revision that we hold.
    bool needs_check = false;
    /// The nearest one that has a body, unless that is a tombstone.
    std::optional<Document> ancestor;
    std::optional<Document> winner;
  };

  void check_form(Document& document) const;
  void check_design(const Document& document) const;
  void check_access(std::span<const Document> documents, std::span<std::optional<Error>> errors) const;
  void check_against_past(std::span<Document> documents, std::span<std::optional<Error>> errors) const;
  std::vector<Past> read_past(const DocumentReader& reader, std::span<const Document> documents,
                              std::span<std::optional<Error>> errors) const;
  void validate(std::span<const Document> documents, std::span<const Past> pasts,
                std::span<std::optional<Error>> errors) const;

  const Database& database_;
  const WriteMode mode_;
  const std::shared_ptr<const Settings> settings_;
  const std::shared_ptr<const SystemRules> system_rules_;
  const std::shared_ptr<const MergeRules> merge_rules_;
  DesignDocuments validators_;
};

}  // namespace coppice
