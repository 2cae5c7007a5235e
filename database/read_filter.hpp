#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "database/database.hpp"
#include "engine/access/document_access.hpp"

namespace coppice {

/// A whole record, with its access under the rule in force.
struct LabelledRecord {
  DocumentRecord record;
  DocumentAccess access;
};

/// Decides what one user sees of stored documents. Make one for a batch, and keep it no longer than
/// `database`. While a new access function is being indexed, it may run that.
class ReadFilter {
 public:
  explicit ReadFilter(const Database& database);
  /// For use with the index of access: it goes by the rule that the reader's rows were made under.
  ReadFilter(const Database& database, const DocumentReader& reader);

  /// Null unless the user is restricted.
  const AccessRule* access_rule() const { return access_rule_.get(); }
  /// Empty unless the user is restricted.
  const Principals& principals() const { return principals_; }

  /// As DocumentReader's, but as if the database held only what the user may read: a hidden document is
  /// unknown, a hidden tombstone is no leaf, and a hidden older revision has no body.
  std::vector<std::optional<DocumentRecord>> records(const DocumentReader& reader,
                                                     std::span<const std::string_view> ids) const;
  std::optional<DocumentRecord> record(const DocumentReader& reader, std::string_view id) const;
  std::vector<std::optional<DocumentHead>> heads(const DocumentReader& reader,
                                                 std::span<const std::string_view> ids) const;
  /// Whether the user may read each of these stored revisions.
  std::vector<bool> may_read(const DocumentReader& reader, std::span<const Document> revisions) const;
  /// Whether the access function lets the user change, or create, each of these documents.
  std::vector<bool> may_write(const DocumentReader& reader, std::span<const std::string_view> ids) const;

  /// Removes what a system database keeps from the user. False if they may see none of the document. It must
  /// have been found through the methods above, or in the user's feed.
  bool reveal(Document& document) const { return !rules_ || apply_rules(document); }

  /// These are for a restricted user. The first hides nothing, and the second hides what `records` would of a
  /// document that the user may read.
  std::vector<std::optional<LabelledRecord>> labelled(const DocumentReader& reader,
                                                      std::span<const std::string_view> ids) const;
  void narrow(LabelledRecord& labelled) const;

 private:
  bool apply_rules(Document& document) const;

  const Database& database_;
  /// Null if the user sees everything.
  std::shared_ptr<const SystemRules> rules_;
  std::shared_ptr<const AccessRule> access_rule_;
  Principals principals_;
};

}  // namespace coppice
