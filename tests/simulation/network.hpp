#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tests/simulation/world.hpp"

namespace coppice::simulation {

class Server;

/// What joins the replicas. Replica N is `http://rN`.
struct Network {
  /// By host: the process that listens there, or null.
  std::vector<Process*> listeners;
  /// By host. Nothing passes between two parts.
  std::vector<bool> part;
  /// How many requests in a hundred meet a mishap.
  size_t mishap_percent = 0;
  Milliseconds longest_latency = 10;
  uint64_t requests = 0;
  uint64_t mishaps = 0;

  Milliseconds latency() const { return World::current().between(1, longest_latency); }
};

struct WireRequest {
  std::string method;
  /// The path and query.
  std::string target;
  /// Whole lines, without their ends.
  std::vector<std::string> headers;
  std::string body;
};

/// The way back to a client.
class Line {
 public:
  virtual ~Line() = default;

  /// `headers` is whole lines.
  virtual void send_head(int status, std::string headers) = 0;
  virtual void send(std::string bytes) = 0;
  virtual void end() = 0;
  /// Ends the reply as a broken connection does.
  virtual void reset() = 0;
  /// Whether the client has gone.
  virtual bool is_closed() const = 0;
};

}  // namespace coppice::simulation
