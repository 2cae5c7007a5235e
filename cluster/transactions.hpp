#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "cluster/membership.hpp"

namespace coppice::mongodb {

/// Runs transactions that commit to a majority. Any thread may call `run`.
class Transactions {
 public:
  enum class Purpose {
    write,
    /// Each shard is read as it is now, and the commit proves that its primary still has a majority.
    read_latest,
  };

  class Session {
   public:
    Session(Connections& connections, Membership& membership);

    /// Runs a command in the transaction. After one has failed, so do the rest, and the transaction is not
    /// committed, even if the Failure was caught.
    Bson run(Bson command);

   private:
    friend class Transactions;

    void begin(Purpose purpose);
    /// False if it was rolled back, and may be made again.
    bool commit();
    void abort();

    Connections& connections_;
    Membership& membership_;
    Connections::Client client_;
    Owned<mongoc_client_session_t, mongoc_client_session_destroy> session_;
    Bson options_;
    Purpose purpose_ = Purpose::write;
    std::optional<Failure> failure_;
  };

  Transactions(Connections& connections, Membership& membership)
      : connections_(connections), membership_(membership) {}

  /// Runs `body` and commits what it did, exactly once. `body` runs again only if its last transaction is
  /// known to have been rolled back. While a commit's outcome is unknown, only the commit is repeated, and if
  /// that lasts, this throws Error "service_unavailable", saying so.
  void run(Purpose purpose, FunctionRef<void(Session&)> body);

 private:
  std::unique_ptr<Session> take_session();
  static bool attempt(Session& session, Purpose purpose, FunctionRef<void(Session&)> body);

  Connections& connections_;
  Membership& membership_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Session>> idle_;
};

}  // namespace coppice::mongodb
