#include "support/digest.hpp"

#include <openssl/evp.h>

#include "support/error.hpp"

namespace coppice {
namespace {

void require(bool succeeded) {
  if (!succeeded) throw Error("unknown_error", "OpenSSL could not compute a digest.");
}

const EVP_MD* algorithm(DigestKind kind) {
  switch (kind) {
    case DigestKind::md5:
      return EVP_md5();
    case DigestKind::sha1:
      return EVP_sha1();
    case DigestKind::sha256:
      break;
  }
  return EVP_sha256();
}

}  // namespace

Hasher::Hasher(DigestKind kind) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  require(context_ && EVP_DigestInit_ex2(context_.get(), algorithm(kind), nullptr) == 1);
}

Hasher& Hasher::update(std::string_view bytes) {
  require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
  return *this;
}

std::string_view Hasher::finish() {
  unsigned size = 0;
  require(EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest_.data()), &size) == 1);
  // A null algorithm means the same one again, without looking it up.
  require(EVP_DigestInit_ex2(context_.get(), nullptr, nullptr) == 1);
  return {digest_.data(), size};
}

std::string digest(DigestKind kind, std::string_view bytes) {
  return std::string(Hasher(kind).update(bytes).finish());
}

}  // namespace coppice
