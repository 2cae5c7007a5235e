#pragma once

#include <atomic>
#include <mutex>

#include "database/folder.hpp"
#include "http/server.hpp"

namespace coppice::fuzz {

/// A server on loopback whose one database, `db`, is in memory. Its scripts never throw.
class ServedDatabase {
 public:
  static constexpr std::string_view authorization = "Basic YWRtaW46c2VjcmV0";
  /// The fixed parts of every route's path.
  static std::vector<std::string> path_segments();

  ServedDatabase();
  ~ServedDatabase();

  enum class Read { whole, start };
  /// Sends the bytes on a new connection, and returns the reply.
  std::string exchange(std::string_view request, Read read) const;
  std::string take_logged_errors();
  /// Undoes whatever a request has changed.
  void restore();

 private:
  void fill();

  std::mutex mutex_;
  std::string logged_errors_;
  std::atomic<bool> has_changed_ = false;
  Folder folder_{"", {.engine = {.in_memory = true}}};
  http::Server server_{folder_, {.port = 0, .admin = http::AdminCredentials{"admin", "secret"}}};
  Subscription watching_ =
      folder_.watch([this](const DatabaseIdentity&, DatabaseEvent) { has_changed_ = true; });
};

}  // namespace coppice::fuzz
