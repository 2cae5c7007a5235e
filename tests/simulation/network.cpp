// The replicator's HTTP client, on the simulated network in place of libcurl.
#include "tests/simulation/network.hpp"

#include <algorithm>

#include "replicator/remote/http_client.hpp"
#include "tests/simulation/process.hpp"
#include "tests/simulation/server.hpp"

namespace coppice::simulation {
namespace {

using replication::Failure;

enum class Mishap {
  none,
  refused,
  request_lost,
  /// It arrives again, later, and that reply goes nowhere.
  request_repeated,
  /// A proxy answers 429 or 5xx, without passing the request on.
  turned_away,
  /// A proxy answers 5xx in place of the server's reply.
  reply_replaced,
  reply_lost,
  reply_cut,
  /// A proxy ends the cut reply as if it were whole.
  reply_cut_quietly,
};
constexpr std::string_view mishap_names[] = {"",
                                             " (refused)",
                                             " (lost)",
                                             " (repeated)",
                                             " (turned away)",
                                             " (reply replaced)",
                                             " (reply lost)",
                                             " (reply cut)",
                                             " (reply cut quietly)"};

Mishap draw_mishap(Network& network) {
  World& world = World::current();
  ++network.requests;
  if (world.below(100) >= network.mishap_percent) return Mishap::none;
  ++network.mishaps;
  return static_cast<Mishap>(1 + world.below(std::size(mishap_names) - 1));
}

Failure connection_failure(std::string why) {
  return {replication::FailureKind::transient, {"connection_failed", std::move(why)}};
}

/// One request's connection. The server writes to it as a Line, and the client reads its members.
class Connection final : public Line, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Process& client, size_t server_host)
      : client_(&client), network_(client.network), client_host_(client.host), server_host_(server_host) {}

  void open(WireRequest request) {
    World& world = World::current();
    if (client_->has_crashed()) return reset();
    mishap_ = draw_mishap(network_);
    world.log("r", client_host_, " asks r", server_host_, ": ", request.method, ' ', request.target, ", ",
              request.body.size(), " bytes", mishap_names[static_cast<size_t>(mishap_)]);
    if (mishap_ == Mishap::reply_cut || mishap_ == Mishap::reply_cut_quietly)
      bytes_until_cut_ = world.below(world.one_in(4) ? 20'000 : 300);
    if (mishap_ == Mishap::request_lost || !is_passable()) return;
    if (mishap_ == Mishap::turned_away) return answer_as_proxy();
    Process* const server = network_.listeners[server_host_];
    if (mishap_ == Mishap::refused || !server) return world.one_in(4) ? answer_as_proxy() : reset();
    if (mishap_ == Mishap::request_repeated) {
      const auto unheard = std::make_shared<Connection>(*client_, server_host_);
      unheard->close();
      unheard->pass_to(*server, request, world.between(1, 500));
    }
    pass_to(*server, std::move(request), network_.latency());
  }

  void close() {
    client_ = nullptr;
    World::current().forget(this);
  }

  void send_head(int code, std::string lines) override {
    World::current().log("r", server_host_, " answers r", client_host_, ": ", code);
    if (mishap_ == Mishap::reply_lost) is_silent_ = true;
    if (mishap_ == Mishap::reply_replaced) return answer_as_proxy();
    arrive([this, code, lines = std::move(lines)] {
      status = code;
      headers = lines;
    });
  }

  void send(std::string bytes) override {
    const bool is_cut = bytes.size() > bytes_until_cut_;
    bytes.resize(std::min(bytes.size(), bytes_until_cut_));
    bytes_until_cut_ -= bytes.size();
    bytes_moved_ += bytes.size();
    if (!bytes.empty()) arrive([this, bytes = std::move(bytes)] { received += bytes; });
    if (is_cut) mishap_ == Mishap::reply_cut ? reset() : end();
  }

  void end() override {
    arrive([this] { is_done = true; });
    is_silent_ = true;
  }

  void reset() override {
    arrive([this] {
      Failure cause = connection_failure("The connection was reset.");
      if (status != 0) cause.cut_after = bytes_moved_;
      fail(std::move(cause));
    });
    is_silent_ = true;
  }

  bool is_closed() const override { return !client_; }

  void fail(Failure cause) {
    if (!std::exchange(is_done, true)) failure = std::move(cause);
  }

  std::function<void()> on_arrival;
  int status = 0;
  std::string headers;
  std::string received;
  bool is_done = false;
  std::optional<Failure> failure;

 private:
  bool is_passable() const { return network_.part[client_host_] == network_.part[server_host_]; }

  void pass_to(Process& server, WireRequest request, Milliseconds delay) {
    World::current().within(&server, [&] {
      World::current().after(delay, &server,
                             [&server, self = shared_from_this(), request = std::move(request)] {
                               server.has_crashed() ? self->reset() : server.server().answer(request, self);
                             });
    });
  }

  void answer_as_proxy() {
    constexpr int statuses[] = {429, 500, 502, 503, 504};
    World& world = World::current();
    arrive([this, code = statuses[world.below(std::size(statuses))], wait = world.below(3)] {
      status = code;
      headers = concat("Content-Type: text/html\r\nRetry-After: ", wait, "\r\n");
      received = "<html>Try again later</html>";
    });
    end();
  }

  /// In order, and only until something is lost.
  void arrive(std::function<void()> change) {
    if (!is_passable()) is_silent_ = true;
    if (is_silent_ || !client_) return;
    last_arrival_ = std::max(last_arrival_, World::now() + network_.latency());
    World::current().within(client_, [&] {
      World::current().after(last_arrival_ - World::now(), this, [this, change = std::move(change)] {
        if (is_done) return;
        change();
        on_arrival();
      });
    });
  }

  Process* client_;
  Network& network_;
  size_t client_host_;
  size_t server_host_;
  Mishap mishap_ = Mishap::none;
  size_t bytes_until_cut_ = SIZE_MAX;
  uint64_t bytes_moved_ = 0;
  bool is_silent_ = false;
  Milliseconds last_arrival_ = 0;
};

}  // namespace
}  // namespace coppice::simulation

namespace coppice::replication {

using simulation::World;

struct HttpClient::State {
  EventLoop& loop;
};

HttpClient::HttpClient(EventLoop& loop) : state_(new State{loop}) {}

HttpClient::~HttpClient() = default;

struct Transfer::State {
  State(EventLoop& loop, size_t host)
      : connection(std::make_shared<simulation::Connection>(*World::current().running(), host)),
        progress(loop),
        silence(loop, [this] { fail(simulation::connection_failure("Timeout was reached")); }) {}

  void fail(Failure failure) {
    connection->fail(std::move(failure));
    progress.set();
  }

  std::shared_ptr<simulation::Connection> connection;
  Wakeup progress;
  Timer silence;
};

Transfer::Transfer(HttpClient& client, HttpRequest request, const RemoteAddress& /*address*/,
                   Milliseconds timeout) {
  const std::string_view rest = std::string_view(request.url).substr(std::string_view("http://r").size());
  const size_t slash = rest.find('/');
  state_ = std::make_unique<State>(client.state_->loop, parse_integer(rest.substr(0, slash)).value());
  state_->connection->on_arrival = [state = state_.get(), timeout] {
    state->silence.start(timeout);
    state->progress.set();
  };
  state_->silence.start(timeout);
  state_->connection->open(
      {request.method, std::string(rest.substr(slash)), std::move(request.headers), request.body.read_all()});
}

Transfer::~Transfer() { state_->connection->close(); }

Task<> Transfer::begin() {
  simulation::Connection& connection = *state_->connection;
  while (connection.status == 0 && !connection.is_done) co_await state_->progress.wait();
  if (connection.status == 0) throw Failure(*connection.failure);
}

long Transfer::status() const { return state_->connection->status; }

std::string Transfer::header(const char* name, size_t index) const {
  for (const std::string_view line : split(state_->connection->headers, '\n')) {
    const size_t colon = line.find(':');
    if (equals_ignoring_case(line.substr(0, colon), name) && index-- == 0) {
      const std::string_view value = line.substr(colon + 1);
      return std::string(trim(value.substr(0, value.find('\r'))));
    }
  }
  return {};
}

Milliseconds Transfer::retry_after() const {
  return parse_integer<Milliseconds>(header("Retry-After")).value_or(0) * 1000;
}

Task<std::string> Transfer::read() {
  simulation::Connection& connection = *state_->connection;
  while (connection.received.empty() && !connection.is_done) co_await state_->progress.wait();
  if (connection.received.empty() && connection.failure) throw Failure(*connection.failure);
  co_return std::exchange(connection.received, {});
}

void Transfer::abort(Failure failure) { state_->fail(std::move(failure)); }

}  // namespace coppice::replication
