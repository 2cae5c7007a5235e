#pragma once

#include <memory>
#include <string>

#include "http/auth/remembered_user.hpp"
#include "http/transport/loop.hpp"
#include "http/transport/request_parser.hpp"
#include "http/transport/socket.hpp"

namespace coppice::http {

class Exchange;

/// One client's connection: it feeds the input to one Exchange after another, and decides when to close.
/// Only its loop's thread may use it.
class Connection final : SocketEvents {
 public:
  Connection(Loop& loop, const Accepted& accepted);
  ~Connection();

  // For the loop.
  void check_deadlines(uint64_t timeout_ms);
  /// Closes now if it is between requests or on an idle feed.
  void close_if_waiting();
  void abort() { socket_.close(); }

  // For the exchange.
  const Accepted& origin() const { return origin_; }
  const RequestParser& parser() const { return parser_; }
  const std::shared_ptr<RememberedUser>& remembered_user() const { return remembered_user_; }
  Socket& socket() { return socket_; }
  /// Sends `bytes` after what is in the loop's output.
  void send(std::string_view bytes);
  bool has_room_for_output() const;
  /// Whether another request can follow the reply that is about to start.
  bool can_continue() const;
  enum class After { next_request, close };
  void end_reply(After after);
  /// Carries on with the input, and sends what has been put together. It ends every event.
  void resume();

 private:
  enum class Phase {
    between_requests,
    exchanging,
    /// Dropping the rest of a small body that was answered early.
    skipping_body,
    /// All is said. Input is dropped until the client closes: closing on it would reset the connection, and
    /// the client might lose the reply.
    lingering,
  };

  void on_bytes(std::string_view bytes) override;
  void on_end_of_input() override;
  void on_sent() override;
  void on_timer() override;
  void on_closed() override;

  void consume(std::string_view& input);
  bool begin_request(std::string_view& input);
  bool pass_body(std::string_view& input);
  void settle();
  void close_if_abandoned();
  void linger();
  void flush();

  Loop& loop_;
  Accepted origin_;
  Socket socket_;
  RequestParser parser_;
  std::shared_ptr<RememberedUser> remembered_user_ = std::make_shared<RememberedUser>();
  std::shared_ptr<Exchange> exchange_;
  Phase phase_ = Phase::between_requests;
  /// Received, but not used yet.
  std::string input_;
  bool input_ended_ = false;
  bool has_served_ = false;

  /// On the loop's clock.
  uint64_t phase_began_at_;
  uint64_t last_input_at_;
  uint64_t last_output_at_;
  size_t waiting_at_last_check_ = 0;
  /// What has come of a body since `last_input_at_`.
  size_t uncounted_input_ = 0;
};

}  // namespace coppice::http
