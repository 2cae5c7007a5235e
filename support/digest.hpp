#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace coppice {

enum class DigestKind { md5, sha1, sha256 };

/// A running hash. Digests are raw bytes.
class Hasher {
 public:
  explicit Hasher(DigestKind kind);

  Hasher& update(std::string_view bytes);
  /// The digest, valid until the next call. The hasher is then ready for another message.
  std::string_view finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
  std::array<char, 32> digest_{};
};

std::string digest(DigestKind kind, std::string_view bytes);

}  // namespace coppice
