#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "database/database.hpp"
#include "http/request.hpp"
#include "http/response.hpp"
#include "http/services.hpp"

namespace coppice::http {

struct ServerSettings;

/// Finishes a deferred request: `handler` runs on the request's loop, unless the client has gone. Any thread
/// may call it, once, even before the deferring handler has returned or after the server has stopped. It is
/// quick.
using Completion = std::function<void(Handler handler)>;

/// How the user proved who they are.
enum class Credentials : uint8_t { none, basic, cookie, jwt };

/// What a handler gets. It lives until the reply has ended, and only one thread uses it at a time.
class Context {
 public:
  const Request& request() const { return request_; }
  /// What `{name}` in the route's pattern matched, decoded, or nothing if the pattern has no such name.
  std::optional<std::string_view> find_param(std::string_view name) const;
  /// The same, but empty for nothing.
  std::string_view param(std::string_view name) const { return find_param(name).value_or(""); }

  /// Already authenticated.
  const User& user() const { return user_; }
  Credentials credentials() const { return credentials_; }
  /// For a password or a cookie: it differs once the password has changed.
  const std::string& password_salt() const { return password_salt_; }
  /// The path's {db} as this user, opened at the first call. Throws what Folder::open throws.
  const Database& database();
  /// Whether the request is for a database whose access function applies to the user. It does not throw.
  bool is_restricted();

  Services& services() const { return services_; }
  Folder& folder() const { return services_.folder; }
  Config& config() const { return services_.config; }
  /// As they were when the request arrived.
  const ServerSettings& settings() const { return *settings_; }

  /// Whether this is a network thread, where nothing may wait. See Response::on_pool.
  bool on_loop() const { return on_loop_; }
  /// Take this, start the work, and return Response::deferred(). If the handler throws instead, that is the
  /// reply.
  virtual Completion defer() = 0;

  /// This server's URL as the client knows it, followed by `path`, which is already escaped. For Location.
  std::string absolute_url(std::string_view path) const;

 protected:
  explicit Context(Services& services) : services_(services) {}
  ~Context() = default;

 private:
  friend class Dispatcher;
  friend class Exchange;

  Services& services_;
  Request request_;
  std::vector<Field> params_;
  std::string param_storage_;
  std::shared_ptr<const ServerSettings> settings_;
  User user_;
  Credentials credentials_ = Credentials::none;
  std::string password_salt_;
  /// Until database_checked_ is set, this is left from the connection's last request.
  std::optional<Database> database_;
  bool database_checked_ = false;
  bool on_loop_ = true;
};

}  // namespace coppice::http
