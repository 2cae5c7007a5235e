#include "http/transport/connection.hpp"

#include "http/transport/exchange.hpp"
#include "http/transport/limits.hpp"

namespace coppice::http {
namespace {

/// Copying less than this is cheaper than a system call, and lets pipelined replies share one.
constexpr size_t max_gathered_bytes = 32 << 10;

}  // namespace

Connection::Connection(Loop& loop, const Accepted& accepted)
    : loop_(loop),
      origin_(accepted),
      socket_(loop.handle(), accepted.descriptor, accepted.tls, *this),
      phase_began_at_(loop.now()),
      last_input_at_(loop.now()),
      last_output_at_(loop.now()) {}

Connection::~Connection() = default;

void Connection::on_bytes(std::string_view bytes) {
  uncounted_input_ += bytes.size();
  if (phase_ != Phase::exchanging || uncounted_input_ >= min_body_progress_bytes) {
    last_input_at_ = loop_.now();
    uncounted_input_ = 0;
  }
  if (!input_.empty()) {
    input_ += bytes;
    return resume();
  }
  if (phase_ == Phase::between_requests) phase_began_at_ = loop_.now();
  consume(bytes);
  input_ = bytes;
  settle();
}

void Connection::on_end_of_input() {
  input_ended_ = true;
  resume();
}

void Connection::on_sent() {
  last_output_at_ = loop_.now();
  if (phase_ == Phase::exchanging) std::shared_ptr(exchange_)->on_room_for_output();
  resume();
}

void Connection::on_timer() {
  if (phase_ == Phase::exchanging) std::shared_ptr(exchange_)->on_timer();
  resume();
}

void Connection::on_closed() {
  if (exchange_) exchange_->detach();
  loop_.forget(*this);
}

void Connection::resume() {
  if (!input_.empty()) {
    std::string_view rest = input_;
    consume(rest);
    input_.erase(0, input_.size() - rest.size());
    if (input_.empty() && input_.capacity() > max_kept_buffer_bytes) input_.shrink_to_fit();
  }
  settle();
}

void Connection::consume(std::string_view& input) {
  while (!input.empty() && !socket_.is_closed()) {
    if (phase_ == Phase::lingering) {
      input = {};
    } else if (!(phase_ == Phase::between_requests ? begin_request(input) : pass_body(input))) {
      return;
    }
  }
}

bool Connection::begin_request(std::string_view& input) {
  if (!has_room_for_output()) return false;
  if (!exchange_) exchange_ = std::make_shared<Exchange>(loop_, *this);
  const std::shared_ptr<Exchange> exchange = exchange_;
  std::optional<Error> fault;
  try {
    if (!parser_.read_head(input, exchange->blank_request())) return false;
  } catch (...) {
    fault = current_error();
  }
  phase_ = Phase::exchanging;
  exchange->begin(std::move(fault));
  return true;
}

/// Returns whether the body has ended, so that what follows may be of use.
bool Connection::pass_body(std::string_view& input) {
  if (phase_ == Phase::skipping_body) {
    parser_.read_body(input, [](std::string_view) {});
    if (parser_.is_done()) phase_ = Phase::between_requests;
    return parser_.is_done();
  }
  const std::shared_ptr<Exchange> exchange = exchange_;
  if (!exchange->wants_body()) return false;
  try {
    parser_.read_body(input, [&](std::string_view bytes) { exchange->take_body(bytes); });
  } catch (...) {
    exchange->fail(current_error());
    return true;
  }
  exchange->on_body_progress();
  return phase_ != Phase::exchanging;
}

void Connection::settle() {
  flush();
  if (socket_.is_closed()) return;
  socket_.set_reading(input_.size() < max_waiting_input_bytes);
  if (loop_.is_stopping()) close_if_waiting();
  if (input_ended_) close_if_abandoned();
}

/// A client that has only finished sending still gets its replies, but it is not waited for.
void Connection::close_if_abandoned() {
  if (phase_ == Phase::exchanging) {
    if (exchange_->wants_body() || exchange_->is_asleep()) socket_.close();
  } else if (socket_.waiting_bytes() == 0) {
    socket_.close();
  }
}

void Connection::close_if_waiting() {
  const bool waiting = phase_ == Phase::exchanging ? exchange_->is_asleep() : socket_.waiting_bytes() == 0;
  if (waiting) socket_.close();
}

void Connection::check_deadlines(uint64_t timeout_ms) {
  const uint64_t now = loop_.now();
  const size_t waiting = socket_.waiting_bytes();
  if (std::exchange(waiting_at_last_check_, waiting) != waiting) last_output_at_ = now;
  if (waiting > 0) {
    if (now - last_output_at_ > timeout_ms) socket_.close();
    return;
  }
  const uint64_t silent_for = now - std::max(last_input_at_, last_output_at_);
  switch (phase_) {
    case Phase::between_requests: {
      // The whole head has one deadline, or a client could hold the connection with a byte now and then.
      const bool idle = input_.empty() && has_served_;
      if (now - std::max(phase_began_at_, last_output_at_) > (idle ? idle_timeout_ms : timeout_ms))
        socket_.close();
      break;
    }
    case Phase::exchanging:
      if (!exchange_->wants_body()) {
        last_input_at_ = now;
      } else if (silent_for > timeout_ms) {
        std::shared_ptr(exchange_)->fail(
            {"request_timeout", "The request's body stopped arriving, or is too slow."});
        resume();
      }
      break;
    case Phase::skipping_body:
      if (now - phase_began_at_ > timeout_ms) socket_.close();
      break;
    case Phase::lingering:
      if (silent_for > linger_ms || now - std::max(phase_began_at_, last_output_at_) > timeout_ms)
        socket_.close();
      break;
  }
}

void Connection::send(std::string_view bytes) {
  std::string& output = loop_.output();
  if (output.size() + bytes.size() <= max_gathered_bytes) {
    output += bytes;
    return;
  }
  socket_.send(output, bytes);
  output.clear();
  last_output_at_ = loop_.now();
}

void Connection::flush() {
  std::string& output = loop_.output();
  if (output.empty()) return;
  socket_.send(output);
  output.clear();
  last_output_at_ = loop_.now();
}

bool Connection::has_room_for_output() const { return socket_.waiting_bytes() < max_waiting_output_bytes; }

bool Connection::can_continue() const {
  if (!parser_.keeps_alive() || loop_.is_stopping()) return false;
  return parser_.is_done() || parser_.body_length().value_or(UINT64_MAX) <= small_body_bytes;
}

void Connection::end_reply(After after) {
  socket_.stop_timer();
  has_served_ = true;
  phase_began_at_ = loop_.now();
  if (!exchange_->recycle()) std::exchange(exchange_, nullptr)->detach();
  if (after == After::close) return linger();
  phase_ = parser_.is_done() ? Phase::between_requests : Phase::skipping_body;
}

void Connection::linger() {
  phase_ = Phase::lingering;
  flush();
  socket_.end_output();
}

}  // namespace coppice::http
