#pragma once

#include <map>
#include <optional>
#include <vector>

#include "database/database.hpp"

// Writes that depend on what was read. They are atomic on this replica; a sync carries each document by
// itself.
namespace coppice {

/// As Database::write, but any document's error is thrown and nothing is saved. It also throws Error
/// "conflict" if one of `expected` has changed.
std::vector<WriteResult> write_all_or_nothing(const Database& database, std::vector<Document> documents,
                                              WriteMode mode, std::vector<ExpectedState> expected = {});

/// Reads from one moment, and collects writes. It holds no lock. For one thread at a time.
class DocumentTransaction {
 public:
  explicit DocumentTransaction(const Database& database)
      : database_(database), reader_(database.store().read()) {}

  /// What was put here, or else the winner. Nothing if it is missing or deleted. Throws Error "bad_request"
  /// for a local document, whose changes cannot be noticed.
  std::optional<Document> get(std::string_view id);
  /// Replaces any earlier put of that id. With no revision, it follows the one that was read here, if any.
  void put(Document document);

  /// Nothing if a document that was read has changed since. Otherwise as write_all_or_nothing.
  std::optional<std::vector<WriteResult>> commit();

 private:
  struct Seen {
    Sequence sequence = 0;
    /// Empty if it was missing or deleted.
    RevId rev;
  };

  bool is_outdated() const;

  const Database& database_;
  const DocumentReader reader_;
  std::map<std::string, Seen, std::less<>> seen_;
  std::vector<Document> writes_;
  std::map<std::string, size_t, std::less<>> written_;
};

/// Runs `body` and commits, again and again until nothing that it read has changed meanwhile.
std::vector<WriteResult> transact(const Database& database, FunctionRef<void(DocumentTransaction&)> body);

/// Saves what `edit` makes of a document, whatever id and revision that has, as a transaction. Nothing if
/// `edit` gives nothing.
std::optional<RevId> update_document(
    const Database& database, std::string_view id,
    FunctionRef<std::optional<Document>(const std::optional<Document>&)> edit);

/// Purges every leaf. Throws Error "not_found".
void purge_document(const Database& database, std::string_view id);

}  // namespace coppice
