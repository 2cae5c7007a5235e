#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <thread>

namespace coppice::http {

/// A listening socket, and a thread that accepts from it.
class Listener {
 public:
  /// Takes over the descriptor.
  using OnAccept = std::function<void(int descriptor, std::string peer)>;

  /// Port 0 picks a free one. Throws Error "cannot_listen".
  Listener(const std::string& host, uint16_t port);
  /// Once this returns, no call of OnAccept is running.
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  /// The host and the real port, as they stand in a URL.
  const std::string& authority() const { return authority_; }
  void start(OnAccept on_accept);

 private:
  void accept_until_shut(const OnAccept& on_accept) const;

  int descriptor_ = -1;
  std::string authority_;
  std::thread thread_;
};

}  // namespace coppice::http
