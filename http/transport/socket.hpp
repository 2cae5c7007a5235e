#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

struct uv_loop_s;  // NOLINT(readability-identifier-naming): libuv's name.

namespace coppice::http {

class TlsContext;

/// What a Socket reports, always from the loop and never from within one of its own methods.
class SocketEvents {
 public:
  /// Decrypted. The view dies when this returns.
  virtual void on_bytes(std::string_view bytes) = 0;
  /// The client will send no more, though it may still be reading.
  virtual void on_end_of_input() = 0;
  /// Bytes that had to wait have been sent.
  virtual void on_sent() = 0;
  virtual void on_timer() = 0;
  /// The last event. The Socket may now be destroyed.
  virtual void on_closed() = 0;

 protected:
  ~SocketEvents() = default;
};

/// An accepted TCP connection, with TLS or without, and a timer. Only its loop's thread may use it. It closes
/// itself on any failure, and once closed ignores every call.
class Socket {
 public:
  /// Takes over `descriptor`, and starts reading.
  Socket(uv_loop_s* loop, int descriptor, const TlsContext* tls, SocketEvents& events);
  ~Socket();

  /// Sends both in one system call if it can, and copies whatever has to wait.
  void send(std::string_view first, std::string_view second = {});
  size_t waiting_bytes() const;
  void set_reading(bool wanted);
  void start_timer(std::chrono::milliseconds delay);
  void stop_timer();

  /// Tells the client that nothing follows the bytes that are waiting.
  void end_output();
  /// Drops whatever is waiting.
  void close();
  bool is_closed() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice::http
