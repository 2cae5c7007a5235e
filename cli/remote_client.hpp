#pragma once

#include <memory>

#include "replicator/remote/connection.hpp"
#include "support/json.hpp"

namespace coppice::cli {

/// The replicator's HTTP connection, for code that would rather wait for each reply. Paths are appended to
/// the address's URL. Any thread may call any method, and each throws Error: the server's own for a status
/// that is no success, or "interrupted" after Ctrl-C.
class RemoteClient {
 public:
  explicit RemoteClient(replication::RemoteAddress address);
  ~RemoteClient();

  const std::string& url() const;

  Json get(std::string path);
  Json send(std::string_view method, std::string path, std::string body);
  /// Passes on a reply of any length as it arrives, on the calling thread.
  void stream(const replication::Call& call, FunctionRef<void(std::string_view)> receive);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A client as a replication::SendRequest, whose errors name the URL, since a command may have two.
std::function<Json(std::string_view, std::string, std::string)> sender_for(
    replication::RemoteAddress address);

}  // namespace coppice::cli
