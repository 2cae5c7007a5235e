#include "http/transport/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <cstring>

#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice::http {
namespace {

TlsSession::Wire& wire_of(BIO* bio) { return *static_cast<TlsSession::Wire*>(BIO_get_data(bio)); }

int read_wire(BIO* bio, char* out, size_t room, size_t* count) {
  std::string_view& incoming = wire_of(bio).incoming;
  BIO_clear_retry_flags(bio);
  *count = incoming.copy(out, room);
  incoming.remove_prefix(*count);
  if (*count == 0) BIO_set_retry_read(bio);
  return *count > 0 ? 1 : 0;
}

int write_wire(BIO* bio, const char* bytes, size_t size, size_t* count) {
  wire_of(bio).outgoing->append(bytes, size);
  *count = size;
  return 1;
}

/// OpenSSL's own memory BIOs would keep their largest buffers for as long as the connection lasts.
const BIO_METHOD* wire_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "wire");
    BIO_meth_set_read_ex(made, read_wire);
    BIO_meth_set_write_ex(made, write_wire);
    BIO_meth_set_ctrl(made,
                      [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  return method;
}

Error unusable(std::string_view what, std::string_view file) {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  const char* reason =
      ERR_SYSTEM_ERROR(code) ? std::strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
  return bad_request(
      concat("Cannot use the TLS ", what, " \"", file, "\": ", reason ? reason : "unknown error"));
}

}  // namespace

TlsContext::TlsContext(const std::string& certificate_file, const std::string& key_file,
                       std::string key_password)
    : context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {
  SSL_CTX* context = context_.get();
  if (!context) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  // Given even when empty, or OpenSSL would ask for it on the terminal.
  SSL_CTX_set_default_passwd_cb_userdata(context, key_password.data());
  if (SSL_CTX_use_certificate_chain_file(context, certificate_file.c_str()) != 1) {
    throw unusable("certificate", certificate_file);
  }
  if (SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    throw unusable("key", key_file);
  }
  SSL_CTX_set_default_passwd_cb_userdata(context, nullptr);
}

TlsSession::TlsSession(const TlsContext& context) : session_(SSL_new(context.context_.get()), SSL_free) {
  BIO* bio = session_ ? BIO_new(wire_method()) : nullptr;
  if (!bio) throw std::bad_alloc();
  BIO_set_data(bio, &wire_);
  BIO_set_init(bio, 1);
  SSL_set_bio(session_.get(), bio, bio);
  SSL_set_accept_state(session_.get());
}

bool TlsSession::decrypt(std::string_view incoming, std::string& plain, std::string& outgoing) {
  wire_ = {incoming, &outgoing};
  ERR_clear_error();
  char record[SSL3_RT_MAX_PLAIN_LENGTH];
  size_t count = 0;
  while (SSL_read_ex(session_.get(), record, sizeof record, &count) == 1) plain.append(record, count);
  return SSL_get_error(session_.get(), 0) == SSL_ERROR_WANT_READ;
}

bool TlsSession::encrypt(std::string_view plain, std::string& outgoing) {
  wire_ = {{}, &outgoing};
  size_t count = 0;
  return plain.empty() || SSL_write_ex(session_.get(), plain.data(), plain.size(), &count) == 1;
}

void TlsSession::end(std::string& outgoing) {
  wire_ = {{}, &outgoing};
  SSL_shutdown(session_.get());
}

}  // namespace coppice::http
