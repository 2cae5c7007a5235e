#pragma once

#include <memory>
#include <string>
#include <vector>

#include "replicator/async/event_loop.hpp"
#include "replicator/specification.hpp"
#include "support/payload.hpp"

// libcurl on the event loop. Everything here is for that thread alone.
namespace coppice::replication {

/// The connections that all replications share. It must outlive its transfers.
class HttpClient {
 public:
  explicit HttpClient(EventLoop& loop);
  ~HttpClient();
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;

 private:
  friend class Transfer;
  struct State;
  std::unique_ptr<State> state_;
};

struct HttpRequest {
  std::string method;
  std::string url;
  /// Whole lines, without their ends.
  std::vector<std::string> headers;
  Payload body;
  /// If a kept connection breaks, libcurl sends the request again on a new one. This makes that a cut
  /// instead.
  bool is_sent_once = false;
};

/// One request and its reply. No redirect is followed. One coroutine at a time may wait on it, and the
/// waiting methods throw Failure.
class Transfer {
 public:
  /// `address` gives the proxy and what to trust. It fails after `timeout` of silence.
  Transfer(HttpClient& client, HttpRequest request, const RemoteAddress& address, Milliseconds timeout);
  ~Transfer();
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  /// Waits until the next three can answer.
  Task<> begin();
  long status() const;
  /// Empty if there is no such header, or fewer than `index` + 1 of them.
  std::string header(const char* name, size_t index = 0) const;
  Milliseconds retry_after() const;

  /// The next bytes of the body, inflated, or none at its end.
  Task<std::string> read();
  void abort(Failure failure);

 private:
  friend class HttpClient;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice::replication
