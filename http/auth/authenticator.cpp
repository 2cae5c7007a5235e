#include "http/auth/authenticator.hpp"

#include "database/folder.hpp"
#include "database/users.hpp"
#include "support/digest.hpp"
#include "support/log.hpp"

namespace coppice::http {
namespace {

/// An admin may have a user document too. A fault in it must not shut out the one who can mend it.
std::vector<std::string> roles_in_user_document(Folder& folder, std::string_view name) {
  try {
    if (std::optional<Account> account = find_account(folder, name)) return std::move(account->user.roles);
  } catch (const Error& error) {
    write_log(LogLevel::warning, concat("Ignoring the user document of admin ", name, ": ", error.what()));
  }
  return {};
}

}  // namespace

struct Authenticator::Candidate {
  Login login;
  /// Nothing for an admin whose password the host gave us as it is. Then the salt is the password's digest,
  /// which stays in memory, so neither starting nor signing in needs a slow hash.
  std::optional<PasswordHash> hash;
};

struct Authenticator::Attempt {
  std::string name;
  std::string password;
  std::string throttle_key;
  OnChecked then;
};

Authenticator::Authenticator(Folder& folder)
    : folder_(folder), watching_users_(folder.watch([this](const DatabaseIdentity& database, DatabaseEvent) {
        const std::lock_guard lock(mutex_);
        if (database.name == users_database_) ++generation_;
      })) {}

void Authenticator::look_for_changes() {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<DocumentStore> users = folder_.engine().find_open(users_database_);
  const auto version =
      users ? std::pair(users->identity().space, users->state().update_seq) : std::pair<uint64_t, Sequence>();
  if (std::exchange(users_version_, version) != version) ++generation_;
}

void Authenticator::on_settings_changed(const ServerSettings& settings) {
  const std::lock_guard lock(mutex_);
  users_database_ = settings.users_database;
  ++generation_;
}

std::optional<Authenticator::Candidate> Authenticator::find(std::string_view name,
                                                            const ServerSettings& settings) {
  const auto admin = settings.admins.find(name);
  if (admin == settings.admins.end()) {
    std::optional<Account> account = find_account(folder_, name);
    if (!account || !account->password) return std::nullopt;
    return Candidate{{std::move(account->user), account->password->salt}, account->password};
  }
  Candidate candidate{.login = {.user = User::admin()}, .hash = PasswordHash::parse(admin->second)};
  candidate.login.user.name = name;
  for (std::string& role : roles_in_user_document(folder_, name))
    candidate.login.user.roles.push_back(std::move(role));
  candidate.login.salt = candidate.hash ? candidate.hash->salt : digest(DigestKind::sha256, admin->second);
  return candidate;
}

Response Authenticator::check_password(Context& context, std::string name, std::string password,
                                       OnChecked then) {
  // It may wait for the store, and many guesses would pass the throttle meanwhile, before any is counted.
  const std::optional<Candidate> candidate = find(name, context.settings());
  std::string key = Throttle::key_for(context.request().peer(), name);
  const std::chrono::milliseconds delay = throttle_.take_turn(key);
  Attempt attempt{std::move(name), std::move(password), std::move(key), std::move(then)};
  if (delay.count() == 0) return try_password(context, attempt, candidate, PasswordChecker::Lane::ordinary);
  return Response::after(delay, [this, attempt = std::move(attempt)](Context& later) {
    return try_password(later, attempt, find(attempt.name, later.settings()), PasswordChecker::Lane::suspect);
  });
}

Response Authenticator::try_password(Context& context, const Attempt& attempt,
                                     const std::optional<Candidate>& candidate, PasswordChecker::Lane lane) {
  std::optional<bool> matches = false;
  if (candidate && candidate->hash) {
    matches = checker_.recall(*candidate->hash, attempt.password);
  } else if (candidate) {
    matches = equals_secret(digest(DigestKind::sha256, attempt.password), candidate->login.salt);
  }
  if (matches) {
    if (!*matches) throttle_.count_attempt(attempt.throttle_key);
    return conclude(context, attempt, *matches ? &candidate->login : nullptr);
  }

  const auto on_verdict = [this, attempt, login = candidate->login, done = context.defer()](bool verdict) {
    done([this, attempt, login, verdict](Context& later) {
      return conclude(later, attempt, verdict ? &login : nullptr);
    });
  };
  if (checker_.check(*candidate->hash, attempt.password, lane, on_verdict))
    throttle_.count_attempt(attempt.throttle_key);
  return Response::deferred();
}

Response Authenticator::conclude(Context& context, const Attempt& attempt, const Login* login) {
  if (login) {
    throttle_.forgive(attempt.throttle_key);
  } else {
    // Without the name, since people type passwords there.
    write_log(LogLevel::warning, concat("A wrong name or password came from ", context.request().peer()));
  }
  return attempt.then(context, login);
}

std::optional<Login> Authenticator::check_cookie(const SessionCookie& cookie,
                                                 const ServerSettings& settings) {
  const auto lifetime = static_cast<std::time_t>(settings.cookies.lifetime_seconds);
  if (cookie.issued_at + lifetime <= std::time(nullptr)) return std::nullopt;
  std::optional<Candidate> candidate = find(cookie.name, settings);
  if (!candidate || !cookie.is_signed_with(candidate->login.salt, settings.cookies)) return std::nullopt;
  return std::move(candidate->login);
}

std::string Authenticator::hashed(const std::string& value) {
  if (PasswordHash::parse(value)) return value;
  {
    const std::lock_guard lock(mutex_);
    if (const auto shown = shown_hashes_.find(value); shown != shown_hashes_.end()) return shown->second;
  }
  std::string hash = PasswordHash::create(value, folder_.settings()->password_iterations).str();
  const std::lock_guard lock(mutex_);
  return shown_hashes_.emplace(value, std::move(hash)).first->second;
}

}  // namespace coppice::http
