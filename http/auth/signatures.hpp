#pragma once

#include <string>
#include <string_view>

namespace coppice::http {

enum class KeyKind { rsa, ec };

/// Checks a signature in JWS's form against a public key in PEM. `bits` is 256, 384 or 512, and picks the
/// SHA-2 function. Throws Error "bad_request" if the key is not of that kind.
bool verify_signature(KeyKind kind, int bits, std::string_view pem, std::string_view message,
                      std::string_view signature);

}  // namespace coppice::http
