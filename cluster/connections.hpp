#pragma once

#include <mongoc/mongoc.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "cluster/bson.hpp"
#include "cluster/failure.hpp"

namespace coppice::mongodb {

/// Owns one of the driver's objects.
template <class Object, auto destroy>
struct Destroyer {
  void operator()(Object* object) const { destroy(object); }
};
template <class Object, auto destroy>
using Owned = std::unique_ptr<Object, Destroyer<Object, destroy>>;

/// A node's way to one MongoDB database, and the latest time at which it has seen it. Any thread may call any
/// method.
class Connections {
 public:
  /// For one thread at a time. It goes back to the pool.
  using Client = std::unique_ptr<mongoc_client_t, std::function<void(mongoc_client_t*)>>;

  /// Connects to nothing yet. Throws Error "bad_request".
  explicit Connections(const std::string& url);

  const std::string& database() const { return database_; }
  Client take_client();

  /// Runs a command that does no harm if it is run twice, on the primary, and tries again for as long as
  /// `patience` lasts. Throws Failure.
  Bson run(Bson command, std::chrono::seconds patience) {
    return run_in(database_, std::move(command), patience);
  }
  Bson run_in(const std::string& database, Bson command, std::chrono::seconds patience);
  /// The same for a write, which returns once a majority has it.
  Bson write(Bson command);
  /// Once, with the driver's `options`.
  static Bson send(mongoc_client_t* client, const std::string& database, const Bson& command,
                   const Bson& options);

  /// What the primary, or mongos, says of itself.
  Bson hello(std::chrono::seconds patience);
  /// Whether, at the last `hello`, it was a replica set in which no other member could be elected.
  bool has_fixed_primary() const { return has_fixed_primary_; }

  /// Snapshots are taken at this time.
  ClusterTime now() const { return {now_}; }
  void advance(ClusterTime time);

 private:
  std::string database_;
  Owned<mongoc_client_pool_t, mongoc_client_pool_destroy> pool_;
  std::atomic<uint64_t> now_ = 0;
  std::atomic<bool> has_fixed_primary_ = false;
};

inline int64_t in_milliseconds(std::chrono::milliseconds time) { return time.count(); }

}  // namespace coppice::mongodb
