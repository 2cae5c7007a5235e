#pragma once

#include <atomic>
#include <map>

#include "http/auth/cookies.hpp"
#include "http/auth/password_checker.hpp"
#include "http/auth/throttle.hpp"
#include "http/context.hpp"

namespace coppice::http {

/// A user whose password or cookie was right.
struct Login {
  User user;
  /// What their cookies are signed with.
  std::string salt;
};

/// Checks passwords and cookies against [admins] and the users database. Any thread may call any method.
class Authenticator {
 public:
  /// `login` is null if the name or password is wrong.
  using OnChecked = std::function<Response(Context&, const Login* login)>;

  explicit Authenticator(Folder& folder);

  /// Return its result from a handler: it is that of `then`, at once or after a wait that holds no thread.
  Response check_password(Context& context, std::string name, std::string password, OnChecked then);
  /// Nothing if it has expired, or was not signed for this user's present password.
  std::optional<Login> check_cookie(const SessionCookie& cookie, const ServerSettings& settings);

  /// Grows whenever an account or a setting changes, and so a proof that was checked may no longer hold.
  uint64_t generation() const { return generation_.load(std::memory_order_acquire); }
  /// In a cluster, a node may find a change to the users before it hears of it. Call this after
  /// Engine::catch_up.
  void look_for_changes();
  void on_settings_changed(const ServerSettings& settings);

  /// An [admins] value as it may be shown: never the password itself. It may have to hash.
  std::string hashed(const std::string& value);

 private:
  struct Candidate;
  struct Attempt;

  std::optional<Candidate> find(std::string_view name, const ServerSettings& settings);
  Response try_password(Context& context, const Attempt& attempt, const std::optional<Candidate>& candidate,
                        PasswordChecker::Lane lane);
  Response conclude(Context& context, const Attempt& attempt, const Login* login);

  Folder& folder_;
  alignas(64) std::atomic<uint64_t> generation_ = 1;
  alignas(64) std::mutex mutex_;
  std::string users_database_;
  /// Its space and sequence at the last look.
  std::pair<uint64_t, Sequence> users_version_;
  std::map<std::string, std::string> shown_hashes_;
  Throttle throttle_;
  PasswordChecker checker_;
  Subscription watching_users_;
};

inline Error wrong_password() { return unauthorized("Name or password is incorrect."); }

}  // namespace coppice::http
