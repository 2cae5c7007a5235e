#include "http/transport/socket.hpp"

#include <unistd.h>
#include <uv.h>

#include <algorithm>
#include <utility>

#include "http/transport/limits.hpp"
#include "http/transport/tls.hpp"

namespace coppice::http {
namespace {

/// A feed whose client vanished without a word is noticed by probes that start after this long.
constexpr unsigned keepalive_seconds = 120;

struct WaitingWrite {
  uv_write_t request;
  std::string bytes;
};

uv_buf_t buffer_of(std::string_view bytes) { return {const_cast<char*>(bytes.data()), bytes.size()}; }

/// Input is used or copied before the next read, so one buffer serves all of a loop's sockets.
void lend_buffer(uv_handle_t* /*handle*/, size_t /*suggested*/, uv_buf_t* buffer) {
  thread_local const auto bytes = std::make_unique_for_overwrite<char[]>(piece_bytes);
  *buffer = {bytes.get(), piece_bytes};
}

}  // namespace

struct Socket::State {
  SocketEvents& events;
  std::unique_ptr<TlsSession> tls;
  uv_tcp_t tcp{};
  uv_timer_t timer{};
  uv_shutdown_t shutdown{};
  int open_handles = 2;
  bool reading = false;
  bool input_ended = false;
  bool output_ended = false;
  bool closed = false;

  uv_stream_t* stream() { return reinterpret_cast<uv_stream_t*>(&tcp); }
  template <class Handle>
  static State& of(Handle* handle) {
    return *static_cast<State*>(handle->data);
  }

  void close() {
    if (std::exchange(closed, true)) return;
    const auto on_closed = [](uv_handle_t* handle) {
      if (--of(handle).open_handles == 0) of(handle).events.on_closed();
    };
    uv_close(reinterpret_cast<uv_handle_t*>(&tcp), on_closed);
    uv_close(reinterpret_cast<uv_handle_t*>(&timer), on_closed);
  }

  void write(std::string_view first, std::string_view second) {
    const size_t size = first.size() + second.size();
    if (closed || output_ended || size == 0) return;
    const uv_buf_t buffers[] = {buffer_of(first), buffer_of(second)};
    const int result = uv_try_write(stream(), buffers, second.empty() ? 1 : 2);
    if (result < 0 && result != UV_EAGAIN) return close();
    const auto sent = static_cast<size_t>(std::max(result, 0));
    if (sent == size) return;

    auto waiting = std::make_unique<WaitingWrite>();
    waiting->request.data = waiting.get();
    const size_t sent_of_first = std::min(sent, first.size());
    waiting->bytes.reserve(size - sent);
    waiting->bytes.append(first.substr(sent_of_first)).append(second.substr(sent - sent_of_first));
    const uv_buf_t rest = buffer_of(waiting->bytes);
    WaitingWrite* const handed = waiting.release();
    if (uv_write(&handed->request, stream(), &rest, 1, on_written) == 0) return;
    waiting.reset(handed);
    close();
  }

  static void on_written(uv_write_t* request, int status) {
    State& state = of(request->handle);
    delete static_cast<WaitingWrite*>(request->data);
    if (status < 0) state.close();
    if (!state.closed) state.events.on_sent();
  }

  static void on_read(uv_stream_t* stream, ssize_t count, const uv_buf_t* buffer) {
    State& state = of(stream);
    if (count == UV_EOF) return state.end_input();
    if (count < 0) return state.close();
    if (count > 0) state.receive({buffer->base, static_cast<size_t>(count)});
  }

  void receive(std::string_view bytes) {
    // Once our side has ended, input is only dropped, so it need not be decrypted.
    if (!tls || output_ended) return events.on_bytes(bytes);
    std::string plain;
    std::string outgoing;
    const bool goes_on = tls->decrypt(bytes, plain, outgoing);
    write(outgoing, {});
    if (!plain.empty() && !closed) events.on_bytes(plain);
    if (!goes_on && !closed) end_input();
  }

  void end_input() {
    input_ended = true;
    uv_read_stop(stream());
    events.on_end_of_input();
  }
};

Socket::Socket(uv_loop_s* loop, int descriptor, const TlsContext* tls, SocketEvents& events)
    : state_(new State{.events = events, .tls = tls ? std::make_unique<TlsSession>(*tls) : nullptr}) {
  uv_tcp_init(loop, &state_->tcp);
  uv_timer_init(loop, &state_->timer);
  state_->tcp.data = state_->timer.data = state_.get();
  if (uv_tcp_open(&state_->tcp, descriptor) < 0) {
    ::close(descriptor);
    state_->close();
    return;
  }
  uv_tcp_nodelay(&state_->tcp, 1);
  uv_tcp_keepalive(&state_->tcp, 1, keepalive_seconds);
  set_reading(true);
}

Socket::~Socket() = default;

void Socket::send(std::string_view first, std::string_view second) {
  if (!state_->tls) return state_->write(first, second);
  std::string outgoing;
  if (!state_->tls->encrypt(first, outgoing) || !state_->tls->encrypt(second, outgoing)) return close();
  state_->write(outgoing, {});
}

size_t Socket::waiting_bytes() const { return uv_stream_get_write_queue_size(state_->stream()); }

void Socket::set_reading(bool wanted) {
  if (state_->closed || state_->input_ended || std::exchange(state_->reading, wanted) == wanted) return;
  const int result =
      wanted ? uv_read_start(state_->stream(), lend_buffer, State::on_read) : uv_read_stop(state_->stream());
  if (result < 0) close();
}

void Socket::start_timer(std::chrono::milliseconds delay) {
  if (state_->closed) return;
  // The loop's clock is coarse and may be behind, and a wait must never end early.
  uv_update_time(state_->timer.loop);
  const auto on_timer = [](uv_timer_t* timer) { State::of(timer).events.on_timer(); };
  uv_timer_start(&state_->timer, on_timer, static_cast<uint64_t>(std::max<int64_t>(delay.count(), 0)) + 1, 0);
}

void Socket::stop_timer() { uv_timer_stop(&state_->timer); }

void Socket::end_output() {
  if (state_->closed || state_->output_ended) return;
  if (state_->tls) {
    std::string outgoing;
    state_->tls->end(outgoing);
    state_->write(outgoing, {});
  }
  state_->output_ended = true;
  if (uv_shutdown(&state_->shutdown, state_->stream(), [](uv_shutdown_t*, int) {}) < 0) close();
}

void Socket::close() { state_->close(); }
bool Socket::is_closed() const { return state_->closed; }

}  // namespace coppice::http
