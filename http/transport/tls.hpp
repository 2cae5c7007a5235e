#pragma once

#include <memory>
#include <string>
#include <string_view>

struct ssl_ctx_st;
struct ssl_st;

namespace coppice::http {

/// A certificate chain and its key, for TLS 1.2 and later. Any thread may start sessions from it.
class TlsContext {
 public:
  /// From PEM files. Throws Error "bad_request", naming the file at fault.
  TlsContext(const std::string& certificate_file, const std::string& key_file, std::string key_password);

 private:
  friend class TlsSession;
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

/// The server's end of one connection, with no I/O of its own. Each method appends to `outgoing` what must be
/// sent to the client.
class TlsSession {
 public:
  explicit TlsSession(const TlsContext& context);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;

  /// Appends what `incoming` holds to `plain`. False once the client has ended the session or broken it.
  bool decrypt(std::string_view incoming, std::string& plain, std::string& outgoing);
  /// False if the session is broken.
  bool encrypt(std::string_view plain, std::string& outgoing);
  void end(std::string& outgoing);

  /// What OpenSSL reads and writes in place of a socket.
  struct Wire {
    std::string_view incoming;
    std::string* outgoing = nullptr;
  };

 private:
  Wire wire_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
};

}  // namespace coppice::http
