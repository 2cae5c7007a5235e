#pragma once

#include "engine/document.hpp"
#include "engine/document_write.hpp"

namespace coppice {

class Database;

/// What a system database, such as `_users` or `_replicator`, demands of its documents. It is not asked about
/// design or local documents. Any thread may call it.
class SystemRules {
 public:
  virtual ~SystemRules() = default;

  /// Runs before `validate_doc_update`, and may change `document`, or throw to refuse it. `previous` is the
  /// winner, or null if that is deleted, whichever branch is being extended: an old branch grants no rights.
  virtual void before_write(const Database& database, Document& document, const Document* previous,
                            WriteMode mode) const = 0;
  /// Removes what the database's user may not see, or returns false to hide the whole document. It is not
  /// asked for admins.
  virtual bool before_read(const Database& database, Document& document) const = 0;
};

}  // namespace coppice
