#pragma once

#include "replicator/async/event_loop.hpp"
#include "replicator/custody/custodian.hpp"
#include "replicator/endpoint.hpp"
#include "replicator/protocol/machine.hpp"
#include "replicator/specification.hpp"

namespace coppice::replication {

/// Carries out what one Machine decides, on the event loop. It may be destroyed once its status is final.
class Driver {
 public:
  /// The address and the specification outlive the endpoint.
  using Connect = std::function<std::shared_ptr<Endpoint>(const Address&, const Specification&)>;
  /// Called after each poll. It must not destroy the driver.
  using Listener = std::function<void(const Actions&)>;

  /// Nothing happens before the first `poll`.
  Driver(EventLoop& loop, Specification specification, Connect connect, Listener listener);

  /// Poll after telling it anything.
  Machine& machine() { return machine_; }
  const Specification& specification() const { return specification_; }
  void poll();

 private:
  Detached perform(Actions::Work work);
  std::shared_ptr<Endpoint> endpoint(Side side);

  EventLoop& loop_;
  const Specification specification_;
  const Specification for_endpoints_;
  std::vector<Custodian> custodians_;
  Connect connect_;
  Listener listener_;
  Machine machine_;
  Timer timer_;
  std::shared_ptr<Endpoint> source_;
  std::shared_ptr<Endpoint> target_;
};

}  // namespace coppice::replication
