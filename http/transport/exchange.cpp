#include "http/transport/exchange.hpp"

#include <algorithm>

#include "database/folder.hpp"
#include "http/catch_up.hpp"
#include "http/dispatcher.hpp"
#include "http/transport/connection.hpp"
#include "http/transport/limits.hpp"
#include "support/thread_pool.hpp"

// The request's side: handlers and the body. The reply's side is in exchange_reply.cpp.
namespace coppice::http {

namespace {

Error overloaded() { return {"service_unavailable", "The server is overloaded. Try again shortly."}; }

}  // namespace

Exchange::Exchange(Loop& loop, Connection& connection)
    : Context(loop.dispatcher().services()),
      loop_(loop),
      is_in_cluster_(folder().engine().cluster() != nullptr),
      remembered_user_(connection.remembered_user()),
      connection_(&connection) {
  request_.peer_ = connection.origin().peer;
  request_.secure_ = connection.origin().tls != nullptr;
  request_.headers_.reserve(12);
  request_.path_.reserve(5);
}

void Exchange::begin(std::optional<Error> fault) {
  began_at_ = std::chrono::steady_clock::now();
  body_time_ = {};
  loop_.dispatcher().refresh(settings_);
  if (fault) return fail(std::move(*fault));
  if (connection_->origin().over_limit) {
    return fail({"service_unavailable", "The server has too many connections. Try again shortly."});
  }
  if (connection_->parser().understands_chunks()) open_ended_framing_ = ReplyEncoder::Framing::chunked;
  if (settings_->plus_is_space) read_plus_as_space();
  has_large_body_ = connection_->parser().body_length().value_or(UINT64_MAX) > small_body_bytes;
  start([this](Context&) {
    if (is_in_cluster_) {
      catch_up_for(request_, services_);
      loop_.dispatcher().refresh(settings_);
    }
    return loop_.dispatcher().admit(*this);
  });
  follow();
}

void Exchange::start(const Handler& handler) {
  if (!is_in_cluster_) return run(handler);
  response_ = Response::on_pool(handler);
}

/// Splits the target again, once the pluses in its path have become spaces.
void Exchange::read_plus_as_space() {
  const std::string_view target = request_.target_;
  char* const path = request_.head_.data() + (target.data() - request_.head_.data());
  std::replace(path, path + std::min(target.find('?'), target.size()), '+', ' ');
  request_.decoded_.clear();
  request_.path_.clear();
  request_.query_.clear();
  request_.set_target(target);
}

bool Exchange::recycle() {
  if (shared_ || request_.head_.capacity() > max_kept_buffer_bytes) return false;
  request_.method_ = Method::other;
  request_.method_text_ = request_.target_ = {};
  request_.decoded_.clear();
  request_.path_.clear();
  request_.query_.clear();
  request_.headers_.clear();
  request_.body_.clear();
  if (request_.body_.capacity() > max_kept_buffer_bytes) request_.body_.shrink_to_fit();
  params_.clear();
  database_checked_ = false;
  renewed_cookie.clear();
  body_guard_.reset();
  encoder_.reset();
  open_ended_framing_ = ReplyEncoder::Framing::until_close;
  phase_ = Phase::handling;
  head_sent_ = invited_body_ = false;
  return true;
}

void Exchange::detach() {
  connection_ = nullptr;
  if (!away_ && (sink_ || response_.stream_)) lend(&Exchange::dispose);
}

void Exchange::dispose() {
  if (sink_ && body_guard_ && !body_guard_->is_compressed()) sink_->cut_off(incoming_);
  sink_.reset();
  response_.stream_.reset();
}

void Exchange::set_route(const Route& route, uint64_t body_limit) {
  route_ = &route;
  body_limit_ = body_limit;
}

void Exchange::run(const Handler& handler) {
  try {
    response_ = handler(*this);
    if (response_.sink_) sink_ = std::move(response_.sink_);
  } catch (...) {
    reply_with(current_error());
  }
}

void Exchange::run_handlers() {
  while (response_.kind_ == Response::Kind::on_pool) run(std::exchange(response_.next_, nullptr));
  // Making the first piece now saves a trip to the loop and back.
  if (response_.kind_ == Response::Kind::reply) make_piece();
}

void Exchange::follow() {
  using Kind = Response::Kind;
  for (;;) {
    if (failure_) reply_with(*std::exchange(failure_, std::nullopt));
    switch (response_.kind_) {
      case Kind::reply:
        return continue_reply();
      case Kind::on_pool:
        if (hand_to_pool()) return;
        break;
      case Kind::deferred:
        phase_ = Phase::deferred;
        if (!completion_) return;
        phase_ = Phase::handling;
        start(std::exchange(completion_, nullptr));
        break;
      case Kind::delayed:
        phase_ = Phase::delayed;
        return connection_->socket().start_timer(response_.delay_);
      case Kind::read_body:
        if (!begin_body(Phase::reading)) break;
        if (!connection_->parser().is_done()) return;
        call_route();
        break;
      case Kind::upload:
        if (begin_body(Phase::uploading)) return feed_sink();
        break;
    }
  }
}

bool Exchange::hand_to_pool() {
  if (loop_.pooled_requests >= max_pooled_requests) {
    reply_with(overloaded());
    return false;
  }
  ++loop_.pooled_requests;
  counted_as_pooled_ = true;
  phase_ = Phase::handling;
  pooled_at_ = std::chrono::steady_clock::now();
  lend(&Exchange::run_unless_late);
  return true;
}

void Exchange::run_unless_late() {
  const bool is_late =
      std::chrono::steady_clock::now() - pooled_at_ > std::chrono::milliseconds(max_pool_wait_ms);
  if (is_late && services_.pool.backlog() > 0) reply_with(overloaded());
  run_handlers();
}

void Exchange::lend(Work work) {
  away_ = shared_ = true;
  on_loop_ = false;
  loop_.work_left();
  services_.pool.post([self = shared_from_this(), work, mailbox = loop_.mailbox()]() mutable {
    (*self.*work)();
    mailbox->post([self = std::move(self)] { self->come_back(); });
  });
}

void Exchange::come_back() {
  away_ = false;
  on_loop_ = true;
  loop_.work_returned();
  if (std::exchange(counted_as_pooled_, false)) --loop_.pooled_requests;
  Connection* const connection = connection_;
  if (!connection) return detach();
  follow();
  connection->resume();
}

Completion Exchange::defer() {
  shared_ = true;
  return [weak = weak_from_this(), mailbox = loop_.mailbox()](Handler handler) {
    mailbox->post([weak, handler = std::move(handler)]() mutable {
      if (const auto self = weak.lock()) self->complete(std::move(handler));
    });
  };
}

void Exchange::complete(Handler handler) {
  Connection* const connection = connection_;
  if (!connection) return;
  completion_ = std::move(handler);
  if (phase_ != Phase::deferred) return;
  follow();
  connection->resume();
}

void Exchange::on_timer() {
  if (phase_ == Phase::asleep) return pull_next();
  if (phase_ != Phase::delayed) return;
  phase_ = Phase::handling;
  start(std::exchange(response_.next_, nullptr));
  follow();
}

void Exchange::fail(Error error) {
  unreadable_ = true;
  failure_ = std::move(error);
  phase_ = Phase::handling;
  if (!away_) follow();
}

/// Returns false if the body is refused, which makes that the reply.
bool Exchange::begin_body(Phase phase) {
  if (std::exchange(phase_, phase) == phase) return true;
  const RequestParser& parser = connection_->parser();
  const std::optional<uint64_t> length = parser.body_length();
  if (length == 0 && phase == Phase::reading) return true;
  try {
    body_guard_.emplace(request_, length, body_limit_, loop_.dispatcher().body_memory_in_use());
  } catch (...) {
    reply_with(current_error());
    return false;
  }
  // Pages that are reserved but never written cost nothing, so a false claim of length does no harm.
  if (phase == Phase::reading) request_.body_.reserve(std::min<uint64_t>(length.value_or(0), 16 << 20));
  const bool awaits_word = equals_ignoring_case(request_.header("Expect").value_or(""), "100-continue");
  if (awaits_word && !parser.is_done() && parser.understands_chunks())
    connection_->send("HTTP/1.1 100 Continue\r\n\r\n");
  invited_body_ = true;
  return true;
}

bool Exchange::wants_body() const {
  if (phase_ == Phase::reading) return true;
  return phase_ == Phase::uploading && incoming_.size() < max_waiting_input_bytes &&
         !connection_->parser().is_done();
}

void Exchange::take_body(std::string_view bytes) {
  body_guard_->count(bytes.size());
  if (phase_ == Phase::reading) {
    body_guard_->hold(request_.body_, bytes);
  } else {
    incoming_ += bytes;
  }
}

void Exchange::on_body_progress() {
  if (!away_) follow();
}

void Exchange::call_route() {
  phase_ = Phase::handling;
  if (body_guard_) body_time_ = std::chrono::steady_clock::now() - began_at_;
  const bool compressed = body_guard_ && body_guard_->is_compressed();
  // Even a short read for a restricted member may have to run the access function, or wait for its index.
  if (route_->runs == Runs::on_loop && (is_in_cluster_ || !is_restricted()) && !compressed &&
      request_.body_.size() <= small_body_bytes) {
    return start(route_->handler);
  }
  response_ = Response::on_pool([this, compressed](Context& context) {
    if (compressed) inflate_body();
    return route_->handler(context);
  });
}

void Exchange::inflate_body() {
  const std::string compressed = std::exchange(request_.body_, {});
  body_guard_->decode(compressed,
                      [this](std::string_view plain) { body_guard_->hold(request_.body_, plain); });
  body_guard_->finish_decoding();
}

/// The loop gathers the next part of the body while the pool writes this one.
void Exchange::feed_sink() {
  feeding_last_ = connection_->parser().is_done();
  if (incoming_.empty() && !feeding_last_) return;
  feeding_.clear();
  feeding_.swap(incoming_);
  if (feeding_last_) phase_ = Phase::handling;
  lend(&Exchange::write_to_sink);
}

void Exchange::write_to_sink() {
  run([this](Context& context) {
    body_guard_->decode(feeding_, [this](std::string_view plain) { sink_->write(plain); });
    if (!feeding_last_) return Response(Response::Kind::upload, nullptr);
    body_guard_->finish_decoding();
    return sink_->finish(context);
  });
  run_handlers();
}

}  // namespace coppice::http
