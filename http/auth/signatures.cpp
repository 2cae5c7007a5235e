#include "http/auth/signatures.hpp"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <memory>

#include "support/error.hpp"

namespace coppice::http {
namespace {

template <class Object, class Free>
std::unique_ptr<Object, Free> own(Object* object, Free free) {
  return {object, free};
}

const EVP_MD* sha(int bits) { return bits == 256 ? EVP_sha256() : bits == 384 ? EVP_sha384() : EVP_sha512(); }

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

/// JWS joins the two numbers of an ECDSA signature, and OpenSSL wants them in DER.
std::string ecdsa_der(std::string_view joined) {
  const size_t half = joined.size() / 2;
  const auto signature = own(ECDSA_SIG_new(), ECDSA_SIG_free);
  ECDSA_SIG_set0(signature.get(), BN_bin2bn(bytes_of(joined), static_cast<int>(half), nullptr),
                 BN_bin2bn(bytes_of(joined) + half, static_cast<int>(joined.size() - half), nullptr));
  std::string der(static_cast<size_t>(std::max(i2d_ECDSA_SIG(signature.get(), nullptr), 0)), '\0');
  auto* out = reinterpret_cast<unsigned char*>(der.data());
  i2d_ECDSA_SIG(signature.get(), &out);
  return der;
}

}  // namespace

bool verify_signature(KeyKind kind, int bits, std::string_view pem, std::string_view message,
                      std::string_view signature) {
  const auto source = own(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  // An encrypted key must not make OpenSSL ask for its password on the terminal.
  char no_password[] = "";
  const auto key = own(PEM_read_bio_PUBKEY(source.get(), nullptr, nullptr, no_password), EVP_PKEY_free);
  ERR_clear_error();
  if (!key || !EVP_PKEY_is_a(key.get(), kind == KeyKind::rsa ? "RSA" : "EC")) {
    throw bad_request(kind == KeyKind::rsa ? "Not an RSA key" : "Not an EC key");
  }
  const std::string encoded = kind == KeyKind::ec ? ecdsa_der(signature) : std::string(signature);
  const auto context = own(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const bool verified = EVP_DigestVerifyInit(context.get(), nullptr, sha(bits), nullptr, key.get()) == 1 &&
                        EVP_DigestVerify(context.get(), bytes_of(encoded), encoded.size(), bytes_of(message),
                                         message.size()) == 1;
  ERR_clear_error();
  return verified;
}

}  // namespace coppice::http
