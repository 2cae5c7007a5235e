#pragma once

#include <memory>

#include "database/database.hpp"

namespace coppice {

/// Decides what one user sees of stored documents. Make one for a batch, and keep it no longer than
/// `database`.
class ReadFilter {
 public:
  explicit ReadFilter(const Database& database);

  /// Removes what the user may not see. False if they may see none of it.
  bool reveal(Document& document) const { return !rules_ || apply_rules(document); }

 private:
  bool apply_rules(Document& document) const;

  const Database& database_;
  /// Null if the user sees everything.
  std::shared_ptr<const SystemRules> rules_;
};

}  // namespace coppice
