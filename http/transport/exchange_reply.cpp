#include <atomic>

#include "database/folder.hpp"
#include "http/dispatcher.hpp"
#include "http/jsonp.hpp"
#include "http/snapshot_stream.hpp"
#include "http/stats.hpp"
#include "http/transport/connection.hpp"
#include "http/transport/exchange.hpp"
#include "support/log.hpp"

namespace coppice::http {
namespace {

/// Without the query, which may hold secrets.
std::string describe(const Request& request) {
  return concat(request.peer(), ' ', request.method_text(), ' ',
                request.target().substr(0, request.target().find('?')));
}

void log_failure(const Request& request, const Error& error) {
  write_log(LogLevel::error, concat(describe(request), " failed: ", error.name(), ": ", error.reason()));
}

}  // namespace

void Exchange::reply_with(const Error& error) {
  has_piece_ = false;
  encoder_.reset();
  response_ = Response::error(error);
  if (response_.status() == Status::internal_server_error ||
      response_.status() == Status::insufficient_storage) {
    log_failure(request_, error);
  }
}

void Exchange::start_encoding() {
  if (encoder_) return;
  if (is_in_cluster_)
    response_.stream_ = outrun_slow_client(std::move(response_.stream_), folder().engine().spool_folder());
  encoder_.emplace(request_, response_, open_ended_framing_, jsonp_callback(request_, *settings_));
}

void Exchange::make_piece() {
  try {
    start_encoding();
    if (!head_sent_ && response_.stream_) response_.stream_->start(make_waker());
    encoder_->make_piece();
  } catch (...) {
    if (head_sent_) {
      log_failure(request_, current_error());
      reply_broken_ = true;
    } else {
      reply_with(current_error());
      start_encoding();
      encoder_->make_piece();
    }
  }
  has_piece_ = true;
}

BodyStream::Waker Exchange::make_waker() {
  // A burst of commits costs the loop one message.
  const auto posted = std::make_shared<std::atomic<bool>>(false);
  return [weak = weak_from_this(), mailbox = loop_.mailbox(), posted] {
    if (posted->exchange(true)) return;
    mailbox->post([weak, posted] {
      *posted = false;
      if (const auto self = weak.lock()) self->wake();
    });
  };
}

void Exchange::wake() {
  woken_ = true;
  if (connection_ && phase_ == Phase::asleep) pull_next();
}

void Exchange::continue_reply() {
  phase_ = Phase::sending;
  if (!has_piece_) {
    start_encoding();
    if (!encoder_->is_quick()) return lend(&Exchange::make_piece);
    make_piece();
  }
  has_piece_ = false;
  // Cutting the connection is the only way left to say that the reply is incomplete.
  if (reply_broken_) return connection_->abort();

  if (!head_sent_) send_head();
  const std::string piece = encoder_->take_piece(loop_.output());
  const bool done = encoder_->is_done();
  const std::optional<BodyStream::Next> wait = encoder_->wait();
  const bool pulls_again = !done && (!wait || woken_);
  // The pool makes the next piece while this one is sent.
  if (pulls_again) pull_next();
  connection_->send(piece);
  if (done) return end_reply();
  if (pulls_again) return;
  phase_ = Phase::asleep;
  if (wait->limit) connection_->socket().start_timer(*wait->limit);
}

void Exchange::pull_next() {
  phase_ = Phase::sending;
  connection_->socket().stop_timer();
  if (!connection_->has_room_for_output()) return;
  woken_ = false;
  lend(&Exchange::make_piece);
}

void Exchange::on_room_for_output() {
  if (phase_ == Phase::sending && !away_ && !reply_broken_) pull_next();
}

void Exchange::send_head() {
  // A client that waits for "100 Continue" may or may not send its body after a refusal.
  const bool body_in_doubt =
      !unreadable_ && !invited_body_ && !connection_->parser().is_done() && request_.header("Expect");
  closes_ = unreadable_ || body_in_doubt || !connection_->can_continue() ||
            encoder_->framing() == ReplyEncoder::Framing::until_close;
  loop_.dispatcher().decorate(*this, response_);

  std::string& out = loop_.output();
  encoder_->write_head(out);
  out += "X-CouchDB-Body-Time: ";
  append_text(out, body_time_ / std::chrono::milliseconds(1));
  out += "\r\n";
  if (closes_) {
    out += "Connection: close\r\n";
  } else if (open_ended_framing_ != ReplyEncoder::Framing::chunked) {
    out += "Connection: keep-alive\r\n";
  }
  out += "\r\n";
  head_sent_ = true;

  const auto elapsed =
      std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::steady_clock::now() - began_at_);
  loop_.counters().record(request_, response_.status(), elapsed);
  if (log_enabled(LogLevel::debug)) {
    write_log(LogLevel::debug, concat(describe(request_), ' ', static_cast<int>(response_.status()), ' ',
                                      elapsed.count(), " us"));
  }
}

void Exchange::end_reply() {
  connection_->end_reply(closes_ ? Connection::After::close : Connection::After::next_request);
}

}  // namespace coppice::http
