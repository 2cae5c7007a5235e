#include "tests/simulation/server.hpp"

#include <algorithm>

#include "database/database_updates.hpp"
#include "database/sync_clients.hpp"
#include "http/auth/authenticator.hpp"
#include "http/config.hpp"
#include "http/routes.hpp"
#include "http/server_settings.hpp"
#include "http/stats.hpp"
#include "replicator/service/scheduler.hpp"
#include "support/thread_pool.hpp"
#include "tests/simulation/process.hpp"

namespace coppice::simulation {
namespace {

using http::BodyStream;
using http::Completion;
using http::Context;
using http::Handler;
using http::Method;
using http::Response;
using http::Route;
using http::Router;
using http::Runs;
using http::ServerSettings;
using http::Services;

/// One request on its way through a route, in place of the transport. To fill a Request and read a Response
/// as that does, this file is compiled without access control.
class Visit final : public Context, public std::enable_shared_from_this<Visit> {
 public:
  Visit(Services& services, std::shared_ptr<const ServerSettings> settings, WireRequest request,
        std::shared_ptr<Line> line)
      : Context(services), wire_(std::move(request)), line_(std::move(line)) {
    settings_ = std::move(settings);
    user_ = User::admin();
  }
  ~Visit() { World::current().forget(this); }

  void begin(const Router& router) {
    read_request();
    const Route& route = router.match(request_, params_, param_storage_);
    on_loop_ = route.runs == Runs::on_loop && !route.is_upload;
    if (!route.is_upload) request_.body_ = wire_.body;
    run(route.handler);
  }

  Completion defer() override {
    return [weak = weak_from_this()](Handler handler) {
      if (const auto self = weak.lock()) self->run_later(0, std::move(handler));
    };
  }

  bool is_over() const { return is_over_; }

  void drop() {
    // A process that is killed resets its connections, and one that loses power says nothing.
    if (!is_over_ && World::current().one_in(2)) line_->reset();
  }

 private:
  void read_request() {
    for (const Method method : {Method::delete_, Method::get, Method::head, Method::post, Method::put}) {
      if (method_name(method) == wire_.method) request_.method_ = method;
    }
    request_.method_text_ = wire_.method;
    request_.set_target(wire_.target);
    wire_.headers.push_back(concat("Content-Length: ", wire_.body.size()));
    for (const std::string_view line : wire_.headers) {
      const size_t colon = line.find(':');
      request_.headers_.push_back({line.substr(0, colon), trim(line.substr(colon + 1))});
    }
  }

  void run_later(Milliseconds delay, Handler handler) {
    World::current().after(delay, this, [this, handler = std::move(handler)] { run(handler); });
  }

  void run(const Handler& handler) {
    try {
      response_ = handler(*this);
    } catch (const Error& error) {
      response_ = Response::error(error);
    }
    if (response_.kind_ == Response::Kind::reply) return reply();
    if (response_.kind_ == Response::Kind::deferred) return;
    on_loop_ = response_.kind_ == Response::Kind::delayed;
    if (response_.kind_ != Response::Kind::upload)
      return run_later(response_.delay_.count(), response_.next_);
    run_later(0, [this, sink = std::shared_ptr(std::move(response_.sink_))](Context& context) {
      sink->write(wire_.body);
      return sink->finish(context);
    });
  }

  void reply() {
    on_loop_ = false;
    if (response_.stream_) {
      response_.stream_->start([weak = weak_from_this()] {
        if (const auto self = weak.lock()) self->pull_later(0);
      });
    }
    pull();
  }

  void pull_later(Milliseconds delay) {
    World::current().after(delay, this, [this] { pull(); });
  }

  void pull() {
    World::current().forget(this);
    if (head_sent_ && line_->is_closed()) is_over_ = true;
    if (is_over_) return;
    BodyStream::Next next = BodyStream::Next::done();
    std::string bytes;
    try {
      if (response_.stream_) next = response_.stream_->pull(response_.body_);
      bytes = response_.body_.read_all();
    } catch (const Error& error) {
      if (!head_sent_) return run([&](Context&) { return Response::error(error); });
      is_over_ = true;
      return line_->reset();
    }
    if (World::current().running()->has_crashed()) return;
    send(std::move(bytes), next);
  }

  void send(std::string bytes, const BodyStream::Next& next) {
    if (!std::exchange(head_sent_, true)) {
      line_->send_head(static_cast<int>(response_.status()),
                       response_.headers_ + (response_.is_json_ ? "Content-Type: application/json\r\n" : ""));
    }
    if (request_.method() != Method::head) line_->send(std::move(bytes));
    is_over_ = next.step == BodyStream::Next::Step::done;
    if (is_over_) return line_->end();
    if (next.step == BodyStream::Next::Step::more) return pull_later(World::current().between(0, 5));
    if (next.limit) pull_later(next.limit->count());
  }

  WireRequest wire_;
  std::shared_ptr<Line> line_;
  Response response_;
  bool head_sent_ = false;
  bool is_over_ = false;
};

const Router& router() {
  static Router routes;
  [[maybe_unused]] static const bool filled = (add_all_routes(routes), true);
  return routes;
}

}  // namespace

struct Server::State {
  Folder& folder;
  http::Config config{http::ConfigValues()};
  DatabaseUpdates database_updates{folder};
  SyncClients clients{folder};
  replication::Scheduler scheduler{folder, [](std::string_view /*key*/) { return std::string(); }};
  http::Authenticator authenticator{folder};
  http::Stats stats;
  ThreadPool pool{1};
  Services services{.folder = folder,
                    .config = config,
                    .authenticator = authenticator,
                    .stats = stats,
                    .pool = pool,
                    .scheduler = scheduler,
                    .database_updates = database_updates,
                    .clients = clients};
  std::vector<std::shared_ptr<Visit>> visits;
};

Server::Server(Folder& folder) : state_(new State{folder}) {}

Server::~Server() = default;

void Server::answer(const WireRequest& request, std::shared_ptr<Line> line) {
  static const auto settings =
      std::make_shared<const ServerSettings>(ServerSettings::read(state_->config, "secret"));
  std::erase_if(state_->visits, [](const auto& visit) { return visit->is_over(); });
  state_->visits.push_back(std::make_shared<Visit>(state_->services, settings, request, std::move(line)));
  state_->visits.back()->begin(router());
}

void Server::drop_connections() {
  for (const auto& visit : std::exchange(state_->visits, {})) visit->drop();
}

bool Server::is_idle() const { return state_->visits.empty(); }

}  // namespace coppice::simulation
