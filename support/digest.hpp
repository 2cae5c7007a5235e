#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

// Digests and keys are raw bytes.
namespace coppice {

enum class DigestKind { md5, sha1, sha224, sha256, sha384, sha512 };

/// A running hash.
class Hasher {
 public:
  explicit Hasher(DigestKind kind);

  Hasher& update(std::string_view bytes);
  /// The digest, valid until the next call. The hasher is then ready for another message.
  std::string_view finish();

  /// Room for the state of any kind.
  using State = std::array<uint64_t, 28>;

 private:
  DigestKind kind_;
  State state_;
  std::array<char, 64> digest_{};
};

std::string digest(DigestKind kind, std::string_view bytes);
std::string hmac(DigestKind kind, std::string_view key, std::string_view message);
/// A key as long as the kind's digest. `iterations` is at least 1.
std::string key_from_password(DigestKind kind, std::string_view password, std::string_view salt,
                              uint32_t iterations);

/// Takes the same time wherever they differ.
bool equals_secret(std::string_view left, std::string_view right);

}  // namespace coppice
