#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "http/transport/mailbox.hpp"

struct uv_loop_s;  // NOLINT(readability-identifier-naming): libuv's name.

namespace coppice::http {

class Connection;
class Dispatcher;
class TlsContext;
struct RequestCounters;

/// A connection on its way to a loop.
struct Accepted {
  int descriptor = -1;
  std::string peer;
  const TlsContext* tls = nullptr;
  /// There are too many, so its first request is told to come back later.
  bool over_limit = false;
};

/// One network thread and its connections.
class Loop {
 public:
  explicit Loop(Dispatcher& dispatcher);
  /// Stops, and waits for the thread.
  ~Loop();

  // Any thread may call these.
  void adopt(Accepted accepted);
  size_t connection_count() const { return connection_count_.load(std::memory_order_relaxed); }
  /// Lets requests in progress finish, for a short while, and closes every connection.
  void stop();
  const std::shared_ptr<Mailbox>& mailbox() const { return mailbox_; }
  Dispatcher& dispatcher() const { return dispatcher_; }

  // The rest is for the loop's own thread.
  uv_loop_s* handle() const;
  /// Milliseconds, as of this turn of the loop.
  uint64_t now() const;
  bool is_stopping() const;
  RequestCounters& counters() const { return counters_; }
  /// Where replies are put together. A connection empties it before control returns to the loop.
  std::string& output() { return output_; }
  /// Destroys a connection that has closed.
  void forget(Connection& connection);
  /// The loop runs until all the work that it gave to the pool has come back.
  void work_left();
  void work_returned();
  /// Handlers that are running on the pool, or waiting to.
  size_t pooled_requests = 0;

 private:
  struct State;

  Dispatcher& dispatcher_;
  RequestCounters& counters_;
  std::shared_ptr<Mailbox> mailbox_;
  std::atomic<size_t> connection_count_ = 0;
  std::string output_;
  std::unique_ptr<State> state_;
};

}  // namespace coppice::http
