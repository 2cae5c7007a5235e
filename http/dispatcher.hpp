#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "http/router.hpp"
#include "http/server_settings.hpp"

namespace coppice::http {

class Exchange;
struct RememberedUser;

/// What happens to every request before its route sees it, and to every reply afterwards. The loops share it.
class Dispatcher {
 public:
  Dispatcher(Services& services, const Router& router) : services_(services), router_(router) {}

  /// The first handler of every request: it finds the user, and then the route.
  Response admit(Exchange& exchange);
  /// Adds the headers that depend on the request's user or origin.
  void decorate(Exchange& exchange, Response& response) const;

  void set_settings(ServerSettings settings);
  std::shared_ptr<const ServerSettings> settings() const;
  /// Brings `held` up to date. If it already is, nothing that another loop reads is written.
  void refresh(std::shared_ptr<const ServerSettings>& held) const;

  Services& services() const { return services_; }
  /// See BodyGuard.
  std::atomic<uint64_t>& body_memory_in_use() { return body_memory_in_use_; }

 private:
  Response authenticate(Exchange& exchange, RememberedUser proof);
  Response check_token(Exchange& exchange, RememberedUser proof);
  bool accept_cookie(Exchange& exchange, RememberedUser& proof) const;
  Response accept(Exchange& exchange, RememberedUser proof);
  Response route(Exchange& exchange);

  Services& services_;
  const Router& router_;
  std::atomic<const ServerSettings*> latest_ = nullptr;
  alignas(64) mutable std::mutex mutex_;
  std::shared_ptr<const ServerSettings> settings_;
  std::atomic<uint64_t> body_memory_in_use_ = 0;
};

}  // namespace coppice::http
