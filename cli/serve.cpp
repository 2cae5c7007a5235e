#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "cli/commands.hpp"
#include "cli/logging.hpp"
#include "database/folder.hpp"
#include "http/server.hpp"
#include "support/log.hpp"
#include "views/index/index_set.hpp"

namespace coppice::cli {
namespace {

/// Each connection takes one, and the usual soft limit is 1,024.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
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

void announce(const http::Server& server) {
  if (const auto& admin = server.generated_admin()) {
    std::printf("Created an admin. This is shown only once:\n  user: %s\n  password: %s\n",
                admin->name.c_str(), admin->password.c_str());
  }
  const std::string tls = server.tls_url().empty() ? "" : " and " + server.tls_url();
  std::printf("Coppice is serving %s%s\n", server.url().c_str(), tls.c_str());
  std::fflush(stdout);
}

}  // namespace

int serve(const ServeArguments& arguments) {
  const sigset_t stop_signals = block_stop_signals();
  raise_descriptor_limit();
  const http::ServerOptions options{.config_file = arguments.config,
                                    .host = arguments.host,
                                    .port = arguments.port,
                                    .admin = admin_from_environment()};
  log_to(http::read_config_file(arguments.config)["log"]["file"]);

  Folder folder(arguments.data);
  http::Server server(folder, options);
  server.start();
  announce(server);

  int received = 0;
  sigwait(&stop_signals, &received);
  // A second signal ends the process at once, which loses nothing that was acknowledged.
  pthread_sigmask(SIG_UNBLOCK, &stop_signals, nullptr);
  write_log(LogLevel::info, "Stopping");
  folder.indexes().stop();
  server.stop();
  return 0;
}

}  // namespace coppice::cli
