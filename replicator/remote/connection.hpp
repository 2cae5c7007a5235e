#pragma once

#include "replicator/remote/http_client.hpp"

namespace coppice::replication {

/// A request to a remote database.
struct Call {
  std::string_view method = "GET";
  /// Escaped, and appended to the database's URL.
  std::string path;
  Payload body;
  std::string content_type = "application/json";
  std::string_view accept = "application/json";
  /// Sends the login itself even where there is a session.
  bool with_password = false;
  /// See HttpRequest.
  bool is_sent_once = false;
  /// Asks for the reply's body from this byte on.
  uint64_t range_start = 0;
  /// The path is appended to the server's URL instead.
  bool to_server = false;
};

/// A reply, read whole.
struct Reply {
  long status = 0;
  std::string body;
  Milliseconds retry_after = 0;

  bool is_success() const { return status / 100 == 2; }
};

/// How one session of a replication reaches one server: credentials, redirects, and what replies mean.
/// The waiting methods throw Failure, but not for a status.
class Connection {
 public:
  /// The arguments must outlive it.
  Connection(EventLoop& loop, HttpClient& client, const RemoteAddress& address, const Tuning& tuning)
      : loop_(loop), client_(client), address_(address), tuning_(tuning) {}

  /// Returns once the reply has begun.
  Task<std::shared_ptr<Transfer>> start(const Call& call);
  /// Reads the rest of a reply, up to limits::message_bytes.
  Task<Reply> finish(Transfer& transfer);
  Task<Reply> exchange(const Call& call);

  /// From now on, trade the login for a cookie if the server allows it, since checking a password is slow.
  void prefer_session() { wants_session_ = address_.login.has_value(); }
  /// Whether any request so far may have gone with a cookie.
  bool has_signed_in() const { return renew_at_ != 0; }

  /// What an unwanted status means.
  Failure failure(const Reply& reply) const;
  /// For a reply that does not have the shape that it should.
  Failure nonsense(std::string_view what) const;

  /// Fails every transfer, now and from now on.
  void cancel();

  EventLoop& loop() const { return loop_; }
  const RemoteAddress& address() const { return address_; }
  Milliseconds heartbeat() const;

 private:
  Task<std::shared_ptr<Transfer>> follow_redirects(const Call& call, std::string credentials);
  std::shared_ptr<Transfer> transfer(HttpRequest request);
  Task<> sign_in();
  std::string server_url() const { return address_.url.substr(0, address_.url.rfind('/')); }
  bool has_session() const { return !cookie_.empty(); }
  std::string credentials(const Call& call) const;

  EventLoop& loop_;
  HttpClient& client_;
  const RemoteAddress& address_;
  const Tuning& tuning_;
  std::vector<std::weak_ptr<Transfer>> transfers_;
  bool cancelled_ = false;

  bool wants_session_ = false;
  bool signing_in_ = false;
  std::string cookie_;
  Milliseconds renew_at_ = 0;
};

/// `/id`, escaped. The slash after `_design` or `_local` stays, as some servers need.
std::string document_path(std::string_view id);

}  // namespace coppice::replication
