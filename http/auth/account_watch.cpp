#include "http/auth/account_watch.hpp"

#include <algorithm>

#include "database/folder.hpp"
#include "database/users.hpp"
#include "http/config.hpp"
#include "http/server_settings.hpp"

namespace coppice::http {
namespace {

Error account_changed() { return unauthorized("The account has changed. Sign in again."); }

}  // namespace

void AccountWatch::check() {
  const User& user = context_.user();
  // Those who come with a token, or by a proxy, have their accounts elsewhere.
  if (context_.credentials() != Credentials::basic && context_.credentials() != Credentials::cookie) return;
  if (user.is_server_admin()) {
    const ConfigSection& admins_then = context_.settings().admins;
    const auto password_then = admins_then.find(*user.name);
    if (password_then == admins_then.end() ||
        context_.config().get("admins", *user.name) != password_then->second)
      throw account_changed();
    return;
  }
  Folder& folder = context_.folder();
  const std::shared_ptr<DocumentStore> accounts = folder.engine().find(folder.settings()->users_database);
  const Sequence latest = accounts ? accounts->state().update_seq : 0;
  if (checked_at_ == latest) return;
  const std::optional<Account> account = find_account(folder, *user.name);
  const auto is_kept = [&](const std::string& role) { return account->user.has_role(role); };
  const bool has_same_password =
      account && account->password && account->password->salt == context_.password_salt();
  if (!has_same_password || !std::all_of(user.roles.begin(), user.roles.end(), is_kept)) {
    throw account_changed();
  }
  const auto was_held = [&](const std::string& role) { return user.has_role(role); };
  if (accounts_ && !std::all_of(account->user.roles.begin(), account->user.roles.end(), was_held))
    throw account_changed();
  checked_at_ = latest;
}

std::function<void()> AccountWatch::watch(std::function<void()> listener) {
  if (!is_restricted_) return listener;
  Folder& folder = context_.folder();
  if (const auto accounts = folder.engine().find(folder.settings()->users_database))
    accounts_ = accounts->watch(listener);
  return listener;
}

}  // namespace coppice::http
