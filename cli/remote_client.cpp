#include "cli/remote_client.hpp"

#include <future>

#include "cli/database_argument.hpp"
#include "cli/interruption.hpp"
#include "replicator/status.hpp"
#include "support/scope_exit.hpp"
#include "support/text.hpp"

namespace coppice::cli {
namespace {

using namespace replication;

/// After Ctrl-C, a write that is under way gets this long to be acknowledged.
constexpr auto grace = std::chrono::seconds(2);

using Step = std::function<Task<>()>;

Detached run_step(const Step& step, std::shared_ptr<std::promise<void>> done) {
  try {
    co_await step();
    done->set_value();
  } catch (const Failure& failure) {
    done->set_exception(std::make_exception_ptr(failure.error));
  } catch (...) {
    done->set_exception(std::current_exception());
  }
}

Error error_in(const Reply& reply, const RemoteAddress& address) {
  const Json json = Json::try_parse(reply.body).value_or(Json());
  const std::string answered = concat(address.url, " answered with status ", reply.status, '.');
  if (!json["error"].is_string()) return {reply.status == 413 ? "too_large" : "bad_gateway", answered};
  Error said = peer_error(json);
  if (said.reason() == "Database does not exist.") return no_database_at(address.url);
  if (reply.status != 401 || address.login) return said;
  return {
      said.name(),
      said.reason() + " Give a login in the URL or in .netrc, or a user in the URL and COPPICE_PASSWORD."};
}

}  // namespace

struct RemoteClient::State {
  State(RemoteAddress remote, Milliseconds timeout)
      : address(std::move(remote)), tuning{.connection_timeout = timeout} {
    on_loop([&] { connection.emplace(loop, client.emplace(loop), address, tuning).prefer_session(); });
  }
  ~State() {
    on_loop([&] {
      connection.reset();
      client.reset();
    });
  }

  void on_loop(FunctionRef<void()> action) {
    wait_for([&]() -> Task<> { co_return action(); });
  }

  void wait_for(const Step& step) {
    const auto done = std::make_shared<std::promise<void>>();
    std::future<void> outcome = done->get_future();
    loop.post([&step, done] { run_step(step, done); });
    for (bool was_interrupted = false; outcome.wait_for(grace / 2) == std::future_status::timeout;) {
      if (!std::exchange(was_interrupted, is_interrupted())) continue;
      loop.post([this] {
        if (connection) connection->cancel();
      });
    }
    outcome.get();
  }

  void stream(const Call& call, FunctionRef<void(std::string_view)> receive) {
    std::shared_ptr<Transfer> transfer;
    const ScopeExit release([&] { on_loop([&] { transfer.reset(); }); });
    wait_for([&]() -> Task<> {
      transfer = co_await connection->start(call);
      if (transfer->status() / 100 == 2) co_return;
      const Reply reply = co_await connection->finish(*transfer);
      throw error_in(reply, address);
    });
    for (std::string bytes;;) {
      wait_for([&]() -> Task<> { bytes = co_await transfer->read(); });
      if (bytes.empty()) return;
      receive(bytes);
    }
  }

  const RemoteAddress address;
  const Tuning tuning;
  /// These belong to the loop's thread, and are gone before it ends.
  std::optional<HttpClient> client;
  std::optional<Connection> connection;
  EventLoop loop;
};

RemoteClient::RemoteClient(RemoteAddress address, Milliseconds timeout)
    : state_(std::make_unique<State>(std::move(address), timeout)) {}
RemoteClient::~RemoteClient() = default;

const std::string& RemoteClient::url() const { return state_->address.url; }

Json RemoteClient::get(std::string path) { return send("GET", std::move(path), {}); }

Json RemoteClient::send(std::string_view method, std::string path, std::string body) {
  std::string reply;
  stream({.method = method, .path = std::move(path), .body = Payload(std::move(body))},
         [&](std::string_view bytes) {
           reply += bytes;
           if (reply.size() > limits::message_bytes)
             throw Error("too_large", concat("A reply from ", url(), " is too large."));
         });
  std::optional<Json> json = Json::try_parse(reply);
  if (!json) throw Error("bad_gateway", concat(url(), " did not answer with JSON."));
  return std::move(*json);
}

void RemoteClient::stream(const Call& call, FunctionRef<void(std::string_view)> receive) {
  try {
    state_->stream(call, receive);
  } catch (const Error&) {
    throw_if_interrupted();
    throw;
  }
}

std::function<Json(std::string_view, std::string, std::string)> sender_for(RemoteAddress address,
                                                                           Milliseconds timeout) {
  return [client = std::make_shared<RemoteClient>(std::move(address), timeout)](
             std::string_view method, const std::string& path, std::string body) {
    try {
      return client->send(method, path, std::move(body));
    } catch (const Error& error) {
      if (error.name() == "interrupted" || error.reason().find("://") != std::string::npos) throw;
      throw Error(error.name(), concat(client->url(), path.substr(0, path.find('?')), ": ", error.what()));
    }
  };
}

}  // namespace coppice::cli
