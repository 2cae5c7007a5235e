#include <sys/resource.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "cli/commands.hpp"
#include "cli/credentials.hpp"
#include "cli/logging.hpp"
#include "cluster/mongodb_cluster.hpp"
#include "dashboard/files.hpp"
#include "database/folder.hpp"
#include "http/server.hpp"
#include "support/log.hpp"
#include "views/index/index_set.hpp"

namespace coppice::cli {
namespace {

struct ServeArguments {
  std::string data = "data";
  /// These two override the configuration.
  std::optional<std::string> host;
  std::optional<uint16_t> port;
  std::string config;
  std::string store;
  bool small_device = false;
};

/// Each connection takes one, and the usual soft limit is 1,024.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// A bulk write takes a few megabytes. If glibc gave them back after each, an eighth of the next one's time
/// would go to page faults.
void keep_freed_memory() {
#ifdef __GLIBC__
  constexpr int largest_block = 4 << 20;
  mallopt(M_MMAP_THRESHOLD, largest_block);
  mallopt(M_TRIM_THRESHOLD, 2 * largest_block);
#endif
}

std::optional<http::AdminCredentials> admin_from_environment() {
  http::AdminCredentials admin{from_environment("COPPICE_USER"), from_environment("COPPICE_PASSWORD")};
  if (admin.name.empty() && admin.password.empty()) return std::nullopt;
  if (admin.password.empty()) throw bad_request("COPPICE_USER is set, but COPPICE_PASSWORD is not");
  if (admin.name.find(':') != std::string::npos) throw bad_request("COPPICE_USER must not hold a colon");
  if (admin.name.empty()) admin.name = "admin";
  return admin;
}

/// Call it before any thread starts, so that all inherit the mask and only sigwait sees the signals.
sigset_t block_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void wait_for(const sigset_t& signals) {
#ifdef __GLIBC__
  // Left alone, glibc keeps the most that each of its arenas has ever needed.
  const timespec between_trims{.tv_sec = 30};
  while (sigtimedwait(&signals, nullptr, &between_trims) < 0) malloc_trim(0);
#else
  int received = 0;
  sigwait(&signals, &received);
#endif
}

/// A long query or a hung disk must not keep the process. Ending at any moment loses nothing that was
/// acknowledged.
void limit_time_to_stop() {
  std::thread([] {
    std::this_thread::sleep_for(std::chrono::seconds(30));
    write_log(LogLevel::error, "Some work has not stopped after 30 seconds, and is abandoned");
    std::_Exit(EXIT_FAILURE);
  }).detach();
}

void announce(const http::Server& server) {
  if (const auto& admin = server.generated_admin()) {
    std::printf("Created an admin. This is shown only once:\n  user: %s\n  password: %s\n",
                admin->name.c_str(), admin->password.c_str());
  }
  const std::string tls = server.tls_url().empty() ? "" : " and " + server.tls_url();
  std::printf("Coppice is serving %s%s\n", server.url().c_str(), tls.c_str());
  std::printf("The dashboard is at %s/_utils/\n", server.url().c_str());
  std::fflush(stdout);
}

FolderOptions folder_options(const ServeArguments& arguments) {
  const std::string store = arguments.store.empty() ? from_environment("COPPICE_STORE") : arguments.store;
  FolderOptions options = arguments.small_device ? FolderOptions::for_small_device() : FolderOptions{};
  if (store.empty()) return options;
#ifdef COPPICE_CLUSTER
  options.engine.cluster = mongodb::join_cluster(store);
  return options;
#else
  throw bad_request("This program was built without --store. Build it with COPPICE_CLUSTER=ON.");
#endif
}

Exit serve(const ServeArguments& arguments) {
  const sigset_t stop_signals = block_stop_signals();
  raise_descriptor_limit();
  if (!arguments.small_device) keep_freed_memory();
  const http::ServerOptions options{.config_file = arguments.config,
                                    .host = arguments.host,
                                    .port = arguments.port,
                                    .admin = admin_from_environment(),
                                    .dashboard = dashboard_files()};
  log_to(http::read_config_file(arguments.config)["log"]["file"]);

  Folder folder(arguments.data, folder_options(arguments));
  http::Server server(folder, options);
  server.start();
  announce(server);

  wait_for(stop_signals);
  // A second signal ends the process at once, which loses nothing that was acknowledged.
  pthread_sigmask(SIG_UNBLOCK, &stop_signals, nullptr);
  write_log(LogLevel::info, "Stopping");
  limit_time_to_stop();
  folder.indexes().stop();
  server.stop();
  return Exit::success;
}

}  // namespace

Command serve_command() {
  const auto arguments = std::make_shared<ServeArguments>();
  return {
      .name = "serve",
      .summary = "Serve a data folder over CouchDB's HTTP API",
      .description =
          "COPPICE_USER and COPPICE_PASSWORD set the admin. With no admin, the first start makes a "
          "password and prints it once. COPPICE_STORE stands for --store, and keeps a password in its URL "
          "out of the list of processes.",
      .options = {{"--data DIR", &arguments->data, "The data folder, created if need be (default: data)"},
                  {"--port N", &arguments->port, "The port; 0 picks a free one (default: 5984)"},
                  {"--host HOST", &arguments->host, "The address to listen on (default: 127.0.0.1)"},
                  {"--config FILE", &arguments->config, "An INI file with CouchDB's sections and keys"},
                  {"--store URL", &arguments->store,
                   "Keep everything in this MongoDB, with any other nodes, and not in --data"},
                  {"--small-device", &arguments->small_device,
                   "Keep the caches to about 20 MB, at some cost in speed"}},
      .examples = {{"Serve ./data to this machine", "coppice serve"},
                   {"Serve the network", "coppice serve --data /var/lib/coppice --host 0.0.0.0"},
                   {"Be one node of a cluster", "coppice serve --store mongodb://127.0.0.1:27017/coppice"}},
      .run = with_arguments(arguments, serve)};
}

}  // namespace coppice::cli
