#include "http/transport/loop.hpp"

#include <uv.h>

#include <optional>
#include <thread>
#include <unordered_map>

#include "http/dispatcher.hpp"
#include "http/stats.hpp"
#include "http/transport/connection.hpp"
#include "http/transport/limits.hpp"
#include "support/file.hpp"
#include "support/sigpipe.hpp"

namespace coppice::http {
namespace {

/// One sweep for time-outs is far cheaper than moving a timer at every request.
constexpr uint64_t sweep_interval_ms = 500;

}  // namespace

struct Loop::State {
  Loop& owner;
  uv_loop_t loop{};
  uv_async_t bell{};
  uv_timer_t sweeper{};
  std::unordered_map<Connection*, std::unique_ptr<Connection>> connections;
  size_t work_away = 0;
  std::optional<uint64_t> stop_deadline;
  bool finished = false;
  std::thread thread;

  static void on_bell(uv_async_t* bell) {
    State& state = *static_cast<State*>(bell->data);
    for (Mailbox::Message& message : state.owner.mailbox_->take()) std::exchange(message, nullptr)();
    state.finish_if_stopped();
  }

  static void on_sweep(uv_timer_t* timer) {
    State& state = *static_cast<State*>(timer->data);
    const bool out_of_time = state.stop_deadline && uv_now(&state.loop) >= *state.stop_deadline;
    const uint64_t timeout_ms = state.owner.dispatcher_.settings()->client_timeout_ms;
    for (const auto& [connection, owned] : state.connections) {
      out_of_time ? connection->abort() : connection->check_deadlines(timeout_ms);
    }
  }

  void add(const Accepted& accepted) {
    if (connections.empty()) uv_timer_start(&sweeper, on_sweep, sweep_interval_ms, sweep_interval_ms);
    auto connection = std::make_unique<Connection>(owner, accepted);
    Connection* const key = connection.get();
    connections.emplace(key, std::move(connection));
    owner.counters_.connections_opened.add();
  }

  void begin_stopping() {
    if (stop_deadline) return;
    stop_deadline = uv_now(&loop) + shutdown_grace_ms;
    for (const auto& [connection, owned] : connections) connection->close_if_waiting();
  }

  void finish_if_stopped() {
    if (!stop_deadline || !connections.empty() || work_away > 0 || std::exchange(finished, true)) return;
    owner.mailbox_->close();
    uv_close(reinterpret_cast<uv_handle_t*>(&bell), nullptr);
    uv_close(reinterpret_cast<uv_handle_t*>(&sweeper), nullptr);
  }
};

Loop::Loop(Dispatcher& dispatcher)
    : dispatcher_(dispatcher),
      counters_(dispatcher.services().stats.add_counters()),
      mailbox_(std::make_shared<Mailbox>([this] { uv_async_send(&state_->bell); })),
      state_(new State{.owner = *this}) {
  if (const int result = uv_loop_init(&state_->loop); result < 0)
    throw_io_error("start a network loop", -result);
  uv_async_init(&state_->loop, &state_->bell, State::on_bell);
  uv_timer_init(&state_->loop, &state_->sweeper);
  state_->bell.data = state_->sweeper.data = state_.get();
  state_->thread = std::thread([this] {
    block_sigpipe_on_this_thread();
    uv_run(&state_->loop, UV_RUN_DEFAULT);
  });
}

Loop::~Loop() {
  stop();
  state_->thread.join();
  uv_loop_close(&state_->loop);
  mailbox_->take();
}

void Loop::adopt(Accepted accepted) {
  ++connection_count_;
  mailbox_->post([this, accepted = std::move(accepted)] { state_->add(accepted); });
}

void Loop::stop() {
  mailbox_->post([this] { state_->begin_stopping(); });
}

uv_loop_s* Loop::handle() const { return &state_->loop; }
uint64_t Loop::now() const { return uv_now(&state_->loop); }
bool Loop::is_stopping() const { return state_->stop_deadline.has_value(); }

void Loop::forget(Connection& connection) {
  state_->connections.erase(&connection);
  --connection_count_;
  counters_.connections_closed.add();
  if (state_->connections.empty()) uv_timer_stop(&state_->sweeper);
  state_->finish_if_stopped();
}

void Loop::work_left() { ++state_->work_away; }
void Loop::work_returned() { --state_->work_away; }

}  // namespace coppice::http
