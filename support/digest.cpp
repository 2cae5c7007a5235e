// Nettle, because OpenSSL's first digest starts its providers, which costs every process milliseconds and
// megabytes.
#include "support/digest.hpp"

#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <nettle/nettle-meta.h>
#include <nettle/pbkdf2.h>

namespace coppice {
namespace {

static_assert(sizeof(sha512_ctx) <= sizeof(Hasher::State));

const nettle_hash& algorithm(DigestKind kind) {
  static constexpr std::array in_order_of_kinds{&nettle_md5,    &nettle_sha1,   &nettle_sha224,
                                                &nettle_sha256, &nettle_sha384, &nettle_sha512};
  return *in_order_of_kinds[static_cast<size_t>(kind)];
}

const uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }
uint8_t* bytes_of(char* text) { return reinterpret_cast<uint8_t*>(text); }

/// An HMAC of any kind, with the two functions that Nettle's PBKDF2 calls.
struct KeyedHash {
  KeyedHash(DigestKind kind, std::string_view key) : hash(&algorithm(kind)) {
    hmac_set_key(&outer, &inner, &state, hash, key.size(), bytes_of(key.empty() ? "" : key));
  }

  static void update(void* self, size_t size, const uint8_t* bytes) {
    auto& keyed = *static_cast<KeyedHash*>(self);
    if (size > 0) hmac_update(&keyed.state, keyed.hash, size, bytes);
  }
  static void finish(void* self, size_t size, uint8_t* out) {
    auto& keyed = *static_cast<KeyedHash*>(self);
    hmac_digest(&keyed.outer, &keyed.inner, &keyed.state, keyed.hash, size, out);
  }

  const nettle_hash* hash;
  Hasher::State outer, inner, state;
};

}  // namespace

Hasher::Hasher(DigestKind kind) : kind_(kind) { algorithm(kind_).init(&state_); }

Hasher& Hasher::update(std::string_view bytes) {
  if (!bytes.empty()) algorithm(kind_).update(&state_, bytes.size(), bytes_of(bytes));
  return *this;
}

std::string_view Hasher::finish() {
  const nettle_hash& hash = algorithm(kind_);
  hash.digest(&state_, hash.digest_size, bytes_of(digest_.data()));
  return {digest_.data(), hash.digest_size};
}

std::string digest(DigestKind kind, std::string_view bytes) {
  return std::string(Hasher(kind).update(bytes).finish());
}

std::string hmac(DigestKind kind, std::string_view key, std::string_view message) {
  KeyedHash keyed(kind, key);
  std::string mac(keyed.hash->digest_size, '\0');
  KeyedHash::update(&keyed, message.size(), bytes_of(message));
  KeyedHash::finish(&keyed, mac.size(), bytes_of(mac.data()));
  return mac;
}

std::string key_from_password(DigestKind kind, std::string_view password, std::string_view salt,
                              uint32_t iterations) {
  KeyedHash keyed(kind, password);
  std::string key(keyed.hash->digest_size, '\0');
  pbkdf2(&keyed, KeyedHash::update, KeyedHash::finish, key.size(), iterations, salt.size(), bytes_of(salt),
         key.size(), bytes_of(key.data()));
  return key;
}

bool equals_secret(std::string_view left, std::string_view right) {
  return left.size() == right.size() && memeql_sec(left.data(), right.data(), left.size()) != 0;
}

}  // namespace coppice
