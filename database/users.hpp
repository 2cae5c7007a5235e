#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "database/password.hpp"
#include "database/system_rules.hpp"
#include "database/user.hpp"

// Accounts, which are documents in the `_users` database.
namespace coppice {

class Folder;

inline constexpr std::string_view user_id_prefix = "org.couchdb.user:";

struct Account {
  User user;
  /// Nothing if the account has no password, so that none matches.
  std::optional<PasswordHash> password;
};

/// One read, and no hashing. Nothing if there is no such account. Throws Error "unauthorized" while its
/// document is in conflict, since a replica's stale password or roles might be the winner.
std::optional<Account> find_account(Folder& folder, std::string_view name);

/// Users change only their own document and never their roles, and a `password` is stored as its hash.
const SystemRules& user_document_rules();

}  // namespace coppice
