#pragma once

#include <string>
#include <string_view>

// `bits` is 256, 384 or 512, and picks the SHA-2 function. 160 picks SHA-1.
namespace coppice::http {

std::string hmac(int bits, std::string_view key, std::string_view message);

/// Takes the same time wherever they differ.
bool equals_secret(std::string_view left, std::string_view right);

enum class KeyKind { rsa, ec };

/// Checks a signature in JWS's form against a public key in PEM. Throws Error "bad_request" if the key is not
/// of that kind.
bool verify_signature(KeyKind kind, int bits, std::string_view pem, std::string_view message,
                      std::string_view signature);

}  // namespace coppice::http
