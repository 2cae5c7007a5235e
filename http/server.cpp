#include "http/server.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <thread>

#include "database/database_updates.hpp"
#include "database/folder.hpp"
#include "database/sync_clients.hpp"
#include "engine/other_nodes.hpp"
#include "http/auth/auth_design.hpp"
#include "http/auth/authenticator.hpp"
#include "http/dispatcher.hpp"
#include "http/per_user.hpp"
#include "http/routes.hpp"
#include "http/saved_config.hpp"
#include "http/stats.hpp"
#include "http/transport/limits.hpp"
#include "http/transport/listener.hpp"
#include "http/transport/loop.hpp"
#include "http/transport/tls.hpp"
#include "replicator/service/scheduler.hpp"
#include "support/encoding.hpp"
#include "support/file.hpp"
#include "support/random.hpp"

namespace coppice::http {
namespace {

constexpr uint16_t default_port = 5984;
constexpr uint16_t default_tls_port = 6984;
/// Handlers mostly wait, for a commit or an index, so there are many more than cores.
constexpr size_t min_pool_threads = 64;
/// A password of 144 random bits cannot be guessed however fast the hash, and a slow one would hold up the
/// start.
constexpr size_t generated_password_bytes = 18;
constexpr uint32_t generated_password_iterations = 1000;
constexpr std::chrono::milliseconds pause_for_other_node{50};

/// Names under which the engine keeps our values.
constexpr std::string_view secret_setting = "server.cookie_secret";

uint16_t port_in(const Config& file, std::string_view section, uint16_t otherwise) {
  const std::optional<std::string> text = file.get(section, "port");
  const std::optional<uint16_t> port = text ? parse_integer<uint16_t>(*text) : otherwise;
  if (!port) throw bad_request(concat('[', section, "] port must be a number from 0 to 65535"));
  return *port;
}

std::string cookie_secret_of(Engine& engine) {
  // Reading alone works on a full disk too.
  if (auto secret = engine.setting(secret_setting)) return std::move(*secret);
  return engine.change_setting(secret_setting, [](const std::string& secret) {
    return secret.empty() ? to_hex(random_bytes(32)) : secret;
  });
}

/// Storage must never run out of descriptors, so connections get only part of them.
size_t connections_allowed_by_system() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur - std::min<rlim_t>(limit.rlim_cur / 2, 4096);
}

/// The listening sockets, as the file and the options describe them.
struct Ports {
  std::string host;
  std::unique_ptr<Listener> plain;
  std::optional<TlsContext> tls;
  std::unique_ptr<Listener> secure;

  Ports(const Config& file, const ServerOptions& options)
      : host(options.host.value_or(file.get("chttpd", "bind_address").value_or("127.0.0.1"))) {
    if (host == "any") host = "0.0.0.0";
    plain = std::make_unique<Listener>(host,
                                       options.port ? *options.port : port_in(file, "chttpd", default_port));
    if (!file.flag("ssl", "enable", false)) return;
    const std::string certificate = file.text("ssl", "cert_file");
    if (certificate.empty()) throw bad_request("[ssl] enable needs cert_file and key_file");
    tls.emplace(certificate, file.text("ssl", "key_file", certificate), file.text("ssl", "password"));
    secure = std::make_unique<Listener>(host, port_in(file, "ssl", default_tls_port));
  }
};

}  // namespace

ConfigValues read_config_file(const std::string& path) {
  if (path.empty()) return {};
  const std::string text = read_file(path);
  try {
    return parse_ini(text);
  } catch (const Error& error) {
    throw bad_request(concat(path, ": ", error.reason()));
  }
}

struct Server::State {
  Folder& folder;
  const ServerOptions options;
  const ConfigValues file = read_config_file(options.config_file);
  Ports ports{Config(file), options};
  const std::string url = "http://" + ports.plain->authority();
  const std::string tls_url = ports.secure ? "https://" + ports.secure->authority() : "";

  Config config = saved_config(folder.engine(), with_facts(file));
  const std::string cookie_secret = cookie_secret_of(folder.engine());
  std::optional<AdminCredentials> generated_admin;

  DatabaseUpdates database_updates{folder};
  replication::Scheduler scheduler{prepare_folder(),
                                   [this](std::string_view key) { return config.text("replicator", key); }};
  AuthDesign auth_design{folder, config};
  Authenticator authenticator{folder};
  SyncClients clients{folder};
  Stats stats;
  Subscription counting_writes = folder.watch([this](const DatabaseIdentity&, DatabaseEvent event) {
    if (event == DatabaseEvent::updated) stats.count_write();
  });
  Router router;
  // Handlers use everything above, and the pool waits for them when it is destroyed.
  ThreadPool pool{std::max(min_pool_threads, 4 * core_count())};
  Services services{
      .folder = folder,
      .config = config,
      .authenticator = authenticator,
      .stats = stats,
      .pool = pool,
      .scheduler = scheduler,
      .database_updates = database_updates,
      .clients = clients,
      .dashboard = options.dashboard,
      .reload_config = [this] { config.reload(with_facts(read_config_file(options.config_file))); }};
  Dispatcher dispatcher{services, router};
  Subscription watching_config;
  Subscription watching_other_nodes;
  std::optional<PerUserDatabases> per_user;

  const size_t system_connection_limit = connections_allowed_by_system();
  std::atomic<size_t> accepted_count = 0;
  std::vector<std::unique_ptr<Loop>> loops;

  /// Adds the keys through which CouchDB's tools learn about a server.
  ConfigValues with_facts(ConfigValues values) const {
    values["chttpd"]["bind_address"] = ports.host;
    values["chttpd"]["port"] = url.substr(url.rfind(':') + 1);
    values["couchdb"]["database_dir"] = folder.engine().folder();
    values["couchdb"].emplace("uuid", folder.engine().uuid());
    values["log"].emplace("level", "info");
    values["vendor"].emplace("name", "Coppice");
    return values;
  }

  /// Replications resume at once, and must find the folder as it is configured.
  Folder& prepare_folder() {
    configure_library(config, folder);
    folder.create_system_databases();
    return folder;
  }

  void ensure_admin() {
    if (options.admin)
      config.set("admins", options.admin->name, options.admin->password, Config::Keep::until_restart);
    if (!config.section("admins").empty()) return;
    const std::unique_ptr<Claim> turn = await_turn_to_make_admin();
    if (!config.section("admins").empty()) return;
    generated_admin = {"admin", to_base64url(random_bytes(generated_password_bytes))};
    config.set("admins", generated_admin->name,
               PasswordHash::create(generated_admin->password, generated_password_iterations).str());
  }

  /// Nodes that start together would each make one, and only the last password would work.
  std::unique_ptr<Claim> await_turn_to_make_admin() {
    Engine& engine = folder.engine();
    if (!engine.cluster()) return nullptr;
    std::unique_ptr<Claim> turn;
    while (!(turn = engine.cluster()->claim("first admin", {})))
      std::this_thread::sleep_for(pause_for_other_node);
    engine.other_nodes()->catch_up({});
    refresh_saved_config(*engine.other_nodes(), config);
    return turn;
  }

  void apply_config() {
    configure_library(config, folder);
    dispatcher.set_settings(ServerSettings::read(config, cookie_secret));
  }

  void accept(Accepted accepted) {
    size_t open = 0;
    for (const auto& loop : loops) open += loop->connection_count();
    const size_t limit = std::min<uint64_t>(dispatcher.settings()->max_connections, system_connection_limit);
    if (open >= limit + max_refused_connections) {
      close(accepted.descriptor);
      return;
    }
    accepted.over_limit = open >= limit;
    loops[accepted_count++ % loops.size()]->adopt(std::move(accepted));
  }

  void listen(Listener& listener, const TlsContext* tls) {
    listener.start(
        [this, tls](int descriptor, std::string peer) { accept({descriptor, std::move(peer), tls}); });
  }
};

Server::Server(Folder& folder, const ServerOptions& options)
    : state_(new State{.folder = folder, .options = options}) {
  add_all_routes(state_->router);
  state_->watching_config = state_->config.watch([state = state_.get()] { state->apply_config(); });
  state_->apply_config();
  if (OtherNodes* const others = folder.engine().other_nodes()) {
    const auto refresh = [others, state = state_.get()] { refresh_saved_config(*others, state->config); };
    state_->watching_other_nodes = others->watch_settings(refresh);
    refresh();
  }

  folder.engine().describe_holder("the server at " + state_->url);
  // Last, so that no failure above can lose a password that was stored but never shown.
  state_->ensure_admin();
}

Server::~Server() { stop(); }

void Server::start() {
  state_->per_user.emplace(state_->folder, state_->config);
  for (size_t core = 0; core < core_count(); ++core)
    state_->loops.push_back(std::make_unique<Loop>(state_->dispatcher));
  state_->listen(*state_->ports.plain, nullptr);
  if (state_->ports.secure) state_->listen(*state_->ports.secure, &*state_->ports.tls);
}

void Server::stop() {
  state_->ports.plain.reset();
  state_->ports.secure.reset();
  for (const auto& loop : state_->loops) loop->stop();
  state_->loops.clear();
  state_->per_user.reset();
}

const std::string& Server::url() const { return state_->url; }
const std::string& Server::tls_url() const { return state_->tls_url; }
const std::optional<AdminCredentials>& Server::generated_admin() const { return state_->generated_admin; }
Config& Server::config() { return state_->config; }

}  // namespace coppice::http
