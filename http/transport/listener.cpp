#include "http/transport/listener.hpp"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace coppice::http {
namespace {

/// Out of descriptors or memory, accept fails at once and for as long as the client waits.
constexpr std::chrono::milliseconds pause_after_failure{100};

std::string join_authority(std::string_view host, std::string_view port) {
  return host.find(':') == std::string_view::npos ? concat(host, ':', port) : concat('[', host, "]:", port);
}

struct Address {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  std::string host() {
    char text[NI_MAXHOST] = "";
    getnameinfo(get(), size, text, sizeof text, nullptr, 0, NI_NUMERICHOST);
    return text;
  }
  std::string port() {
    char text[NI_MAXSERV] = "";
    getnameinfo(get(), size, nullptr, 0, text, sizeof text, NI_NUMERICSERV);
    return text;
  }
};

int listen_on(const std::string& host, const std::string& port) {
  const auto failure = [&](std::string_view cause) {
    return Error("cannot_listen", concat("Cannot listen on ", join_authority(host, port), ": ", cause));
  };
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), port.c_str(), &hints, &found))
    throw failure(gai_strerror(code));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, freeaddrinfo);

  const int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  // A restart need not wait for the last run's connections to fade. A second server is still refused.
  const int reuse = 1;
  if (descriptor >= 0 && setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse) == 0 &&
      bind(descriptor, address->ai_addr, address->ai_addrlen) == 0 && listen(descriptor, SOMAXCONN) == 0) {
    return descriptor;
  }
  const int code = errno;
  if (descriptor >= 0) close(descriptor);
  throw failure(std::generic_category().message(code));
}

}  // namespace

Listener::Listener(const std::string& host, uint16_t port) : descriptor_(listen_on(host, concat(port))) {
  Address bound;
  getsockname(descriptor_, bound.get(), &bound.size);
  authority_ = join_authority(host, bound.port());
}

Listener::~Listener() {
  // This makes accept fail with EINVAL.
  shutdown(descriptor_, SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
  close(descriptor_);
}

void Listener::start(OnAccept on_accept) {
  thread_ = std::thread([this, on_accept = std::move(on_accept)] { accept_until_shut(on_accept); });
}

void Listener::accept_until_shut(const OnAccept& on_accept) const {
  for (;;) {
    Address peer;
    const int accepted = accept4(descriptor_, peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (accepted >= 0) {
      on_accept(accepted, peer.host());
    } else if (errno == EINVAL) {
      return;
    } else if (errno != EINTR && errno != ECONNABORTED) {
      write_log(LogLevel::warning, "Cannot accept a connection: " + std::generic_category().message(errno));
      std::this_thread::sleep_for(pause_after_failure);
    }
  }
}

}  // namespace coppice::http
