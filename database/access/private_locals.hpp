#pragma once

#include <optional>
#include <string>

#include "database/database.hpp"

namespace coppice {

/// Under an access function, a member's `_local/ID` is stored as `_local/_member/NAME/ID`. Admins see the
/// stored ids, so whatever copies a database's local documents keeps them private.
class PrivateLocals {
 public:
  /// Changes no id unless the database's user is restricted.
  explicit PrivateLocals(const Database& database);
  explicit PrivateLocals(const User& member);

  /// These leave ids that are not local as they are.
  void to_stored(std::string& id) const;
  void to_shown(std::string& id) const;

  /// As DocumentReader's, by the ids that the user knows. `range` must lie among local ids.
  std::optional<Document> get(const DocumentReader& reader, std::string id) const;
  std::vector<Document> list(const DocumentReader& reader, IdRange range, size_t limit) const;

 private:
  /// What takes the place of `_local/`.
  std::string prefix_;
};

}  // namespace coppice
