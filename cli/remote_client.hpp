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
  /// A server is silent while it builds an index, which may take hours. Ctrl-C is the way to give up.
  static constexpr replication::Milliseconds patience = 24 * 3'600'000;

  /// A request fails after `timeout` of silence.
  explicit RemoteClient(replication::RemoteAddress address, replication::Milliseconds timeout = patience);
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
    replication::RemoteAddress address, replication::Milliseconds timeout = RemoteClient::patience);

}  // namespace coppice::cli
