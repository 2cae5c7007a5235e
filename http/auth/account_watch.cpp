#include "http/auth/account_watch.hpp"

#include <algorithm>

#include "database/folder.hpp"
#include "database/users.hpp"
#include "http/config.hpp"

namespace coppice::http {
namespace {

Error account_changed() { return unauthorized("The account has changed. Sign in again."); }

}  // namespace

void AccountWatch::check() {
  const User& user = context_.user();
  // Those who come with a token, or by a proxy, have their accounts elsewhere.
  if (context_.credentials() != Credentials::basic && context_.credentials() != Credentials::cookie) return;
  if (user.is_server_admin()) {
    if (!context_.config().get("admins", *user.name)) throw account_changed();
    return;
  }
  Folder& folder = context_.folder();
  const std::shared_ptr<DocumentStore> accounts = folder.engine().find(folder.settings()->users_database);
  const Sequence latest = accounts ? accounts->state().update_seq : 0;
  if (checked_at_ == latest) return;
  const std::optional<Account> account = find_account(folder, *user.name);
  const auto is_kept = [&](const std::string& role) { return account->user.has_role(role); };
  if (!account || !std::all_of(user.roles.begin(), user.roles.end(), is_kept)) {
    throw account_changed();
  }
  checked_at_ = latest;
}

}  // namespace coppice::http
