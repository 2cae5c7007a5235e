#include "http/auth/account_watch.hpp"

#include <algorithm>

#include "database/folder.hpp"
#include "database/users.hpp"

namespace coppice::http {

void AccountWatch::check() {
  const User& user = context_.user();
  if (!user.name || user.is_server_admin() || context_.credentials() == Credentials::jwt) return;
  Folder& folder = context_.folder();
  const std::shared_ptr<DocumentStore> accounts = folder.engine().find(folder.settings()->users_database);
  const Sequence latest = accounts ? accounts->state().update_seq : 0;
  if (checked_at_ == latest) return;
  const std::optional<Account> account = find_account(folder, *user.name);
  const auto is_kept = [&](const std::string& role) { return account->user.has_role(role); };
  if (!account || !std::all_of(user.roles.begin(), user.roles.end(), is_kept)) {
    throw unauthorized("The account has changed. Sign in again.");
  }
  checked_at_ = latest;
}

}  // namespace coppice::http
