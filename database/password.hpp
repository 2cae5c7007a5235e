#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/json.hpp"

namespace coppice {

class JsonWriter;

/// OWASP's advice for PBKDF2-SHA256, and CouchDB 3.4's default.
inline constexpr uint32_t default_password_iterations = 600'000;
/// A stored hash that asks for more is never checked: it would hold a thread for many seconds.
inline constexpr uint32_t max_password_iterations = 10'000'000;

/// A salted hash of a password, in any of the schemes that CouchDB has written. Making or verifying one takes
/// a tenth of a second or more, on purpose: never do either on a network thread.
struct PasswordHash {
  enum class Scheme { simple, pbkdf2 };

  Scheme scheme = Scheme::pbkdf2;
  /// PBKDF2's hash function: "sha", "sha224", "sha256", "sha384" or "sha512".
  std::string prf = "sha256";
  uint32_t iterations = 0;
  /// Used as text, as CouchDB does, though it looks like hex. It changes with the password.
  std::string salt;
  /// Hex digits.
  std::string key;

  /// PBKDF2-SHA256 with a fresh salt.
  static PasswordHash create(std::string_view password, uint32_t iterations = default_password_iterations);
  /// From the fields of a `_users` document. Nothing if they hold no usable hash.
  static std::optional<PasswordHash> from_fields(JsonView user_document);
  /// From an `[admins]` value: "-pbkdf2:sha256-…", "-pbkdf2-…" or "-hashed-…". Nothing for any other text.
  static std::optional<PasswordHash> parse(std::string_view text);

  bool verify(std::string_view password) const;
  /// Writes what from_fields reads, into an open object.
  void write_fields(JsonWriter& writer) const;
  /// What parse reads.
  std::string str() const;

  bool operator==(const PasswordHash&) const = default;
};

}  // namespace coppice
