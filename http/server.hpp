#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "http/config.hpp"
#include "http/dashboard_file.hpp"

namespace coppice {
class Folder;
}

namespace coppice::http {

struct AdminCredentials {
  std::string name;
  std::string password;
};

struct ServerOptions {
  /// An INI file, or empty for none. Addresses and the names of files are taken only from here, never from
  /// changes made over HTTP.
  std::string config_file;
  /// These two override the file. Port 0 picks a free one.
  std::optional<std::string> host;
  std::optional<uint16_t> port;
  /// An admin for this run, whose password is never stored.
  std::optional<AdminCredentials> admin;
  /// Empty for a server that has none.
  DashboardFiles dashboard;
};

/// Throws Error "io_error" or "bad_request", naming the file. An empty path gives no values.
ConfigValues read_config_file(const std::string& path);

/// Serves a Folder over HTTP, on threads of its own. It handles no signal and prints nothing.
class Server {
 public:
  /// Takes its ports, but answers nobody until `start`. The folder must outlive it. Throws Error
  /// "cannot_listen", or what read_config_file throws.
  Server(Folder& folder, const ServerOptions& options);
  /// Stops.
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  void start();
  /// Gives requests in progress a few seconds to finish, ends the feeds, and closes every connection. It
  /// returns once no handler is running. A server starts only once.
  void stop();

  /// Such as "http://127.0.0.1:5984".
  const std::string& url() const;
  /// Empty unless TLS is configured.
  const std::string& tls_url() const;
  /// The admin that was made because there was none. Only its hash is kept, so show it now.
  const std::optional<AdminCredentials>& generated_admin() const;
  Config& config();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice::http
