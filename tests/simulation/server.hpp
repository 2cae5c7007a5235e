#pragma once

#include <memory>

#include "tests/simulation/network.hpp"

namespace coppice {
class Folder;
}

namespace coppice::simulation {

/// The product's routes on one folder, with no sockets. Every client is an admin.
class Server {
 public:
  explicit Server(Folder& folder);
  ~Server();

  void answer(const WireRequest& request, std::shared_ptr<Line> line);
  void drop_connections();
  bool is_idle() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coppice::simulation
