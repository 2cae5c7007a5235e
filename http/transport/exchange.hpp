#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "http/router.hpp"
#include "http/transport/body_guard.hpp"
#include "http/transport/reply_encoder.hpp"

namespace coppice::http {

class Connection;
class Loop;
struct RememberedUser;

/// One request, from its head to the end of its reply. It follows each Response that a handler returns until
/// one is the reply.
///
/// The loop drives it, and lends it to the pool for one piece of work at a time. While it is away the loop
/// touches only the members marked as its own, so there are no locks.
class Exchange final : public Context, public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Loop& loop, Connection& connection);

  // For the connection.
  /// For the parser to fill, before `begin`.
  Request& blank_request() { return request_; }
  /// `fault` is why the head could not be parsed.
  void begin(std::optional<Error> fault);
  bool wants_body() const;
  /// Throws if the body passes its limits.
  void take_body(std::string_view bytes);
  void on_body_progress();
  void on_room_for_output();
  void on_timer();
  /// The request cannot be read to its end. The error is the reply, and the last.
  void fail(Error error);
  /// Whether the reply is a stream that waits for something to say.
  bool is_asleep() const { return phase_ == Phase::asleep; }
  /// Makes it ready for the next request, keeping its buffers, unless another thread may still know of it.
  bool recycle();
  /// The connection has gone, or has moved on.
  void detach();

  // For the dispatcher.
  RememberedUser& remembered_user() { return *remembered_user_; }
  /// The request's route, and the most that its body may hold.
  void set_route(const Route& route, uint64_t body_limit);
  bool has_large_body() const { return has_large_body_; }
  /// Goes with the reply, unless that sets a cookie itself.
  std::string renewed_cookie;

  Completion defer() override;

 private:
  enum class Phase { handling, reading, uploading, deferred, delayed, sending, asleep };
  using Work = void (Exchange::*)();

  // On the loop.
  void read_plus_as_space();
  /// Runs it here, or in a cluster, where any read may wait for the network, sends it to the pool.
  void start(const Handler& handler);
  void follow();
  bool hand_to_pool();
  bool begin_body(Phase phase);
  void call_route();
  void feed_sink();
  void continue_reply();
  void send_head();
  void pull_next();
  void end_reply();
  void complete(Handler handler);
  void wake();
  void lend(Work work);
  void come_back();

  // On either side.
  void run(const Handler& handler);
  void reply_with(const Error& error);
  void start_encoding();
  void make_piece();
  BodyStream::Waker make_waker();

  // On the pool.
  void run_unless_late();
  void run_handlers();
  void write_to_sink();
  void inflate_body();
  void dispose();

  Loop& loop_;
  const bool is_in_cluster_;
  /// The connection's, which may go while this is away.
  const std::shared_ptr<RememberedUser> remembered_user_;
  bool has_large_body_ = false;
  const Route* route_ = nullptr;
  uint64_t body_limit_ = 0;
  Response response_;
  std::optional<BodyGuard> body_guard_;
  std::unique_ptr<BodySink> sink_;
  /// The part of an upload that the sink is given next.
  std::string feeding_;
  bool feeding_last_ = false;
  std::chrono::steady_clock::time_point pooled_at_;
  std::optional<ReplyEncoder> encoder_;
  ReplyEncoder::Framing open_ended_framing_ = ReplyEncoder::Framing::until_close;
  /// The encoder holds a piece that has not been sent.
  bool has_piece_ = false;
  /// The stream failed after the head was sent.
  bool reply_broken_ = false;
  bool head_sent_ = false;
  /// Another thread may hold a pointer to it.
  bool shared_ = false;

  // The loop's own.
  Connection* connection_;
  Phase phase_ = Phase::handling;
  bool away_ = false;
  bool counted_as_pooled_ = false;
  bool woken_ = false;
  bool unreadable_ = false;
  bool invited_body_ = false;
  bool closes_ = false;
  std::string incoming_;
  Handler completion_;
  std::optional<Error> failure_;
  std::chrono::steady_clock::time_point began_at_;
  /// How long a body that is held whole took to arrive.
  std::chrono::steady_clock::duration body_time_{};
};

}  // namespace coppice::http
