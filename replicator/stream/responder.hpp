#pragma once

#include "replicator/local/feed.hpp"
#include "replicator/stream/codec.hpp"
#include "replicator/stream/messages.hpp"

namespace coppice::replication {

/// The server's side of one streamed request. It waits for the disk. One thread at a time may use it.
class Responder {
 public:
  /// Carries out the request as the database's user. Throws Error "bad_request", "too_large", "diverged", or
  /// what the database throws.
  /// An upload's request names a cargo, which `cargo` then gives.
  Responder(const Database& database, std::string_view request,
            const std::function<ContentPtr()>& cargo = {});
  Responder(const Responder&) = delete;
  Responder& operator=(const Responder&) = delete;

  enum class Progress {
    more,
    /// Call again when the listener is, or after `heartbeat()`.
    waiting,
    done,
  };
  /// Appends the next part of the reply.
  Progress next(std::string& out);
  Milliseconds heartbeat() const { return heartbeat_; }
  /// Call it before the first `next`. See DocumentStore::watch.
  void watch(std::function<void()> listener);

  /// The checkpoint that the request read or saved. It is empty if there was none.
  struct Checkpoint {
    std::string id;
    Json body;
    bool is_saved = false;
  };
  const Checkpoint& checkpoint() const { return checkpoint_; }

 private:
  void open(const Database& database, const OpenMessage& message);
  void fetch(const Database& database, const Fetch& fetch);
  Progress write_page();

  std::string output_;
  StreamWriter writer_;
  Checkpoint checkpoint_;
  std::optional<Feed> feed_;
  bool live_ = false;
  uint64_t first_page_bytes_ = 0;
  Milliseconds heartbeat_ = limits::heartbeat;
  Subscription subscription_;
};

}  // namespace coppice::replication
