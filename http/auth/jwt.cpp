#include "http/auth/jwt.hpp"

#include "http/auth/signatures.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace coppice::http {
namespace {

Error malformed_token() { return bad_request("Malformed token"); }

Json decode_object(std::string_view part) {
  std::optional<Json> json = Json::try_parse(from_base64url(part).value_or(""));
  if (!json || !json->view().is_object()) throw malformed_token();
  return std::move(*json);
}

/// The algorithm picks the kind of key, so a public key can never be taken for an HMAC secret.
const std::string& find_key(const JwtSettings& settings, std::string_view kind, JsonView header) {
  const auto key =
      settings.keys.find(concat(kind, ':', header["kid"].exists() ? header["kid"].string() : "_default"));
  if (key == settings.keys.end()) throw bad_request("Unknown kid");
  return key->second;
}

std::string with_line_breaks(std::string pem) {
  for (size_t at = 0; (at = pem.find("\\n", at)) != std::string::npos;) pem.replace(at, 2, "\n");
  return pem;
}

bool is_signed(const JwtSettings& settings, JsonView header, std::string_view message,
               std::string_view signature) {
  if (!header["alg"].exists()) throw bad_request("Missing alg header parameter");
  const std::string algorithm = header["alg"].string();
  const int bits = algorithm.size() == 5 ? parse_integer<int>(algorithm.substr(2)).value_or(0) : 0;
  if (bits == 256 || bits == 384 || bits == 512) {
    if (algorithm.starts_with("HS")) {
      const std::string secret = from_base64(find_key(settings, "hmac", header)).value_or("");
      if (secret.empty()) throw bad_request("Not a valid key");
      const DigestKind kind = bits == 256   ? DigestKind::sha256
                              : bits == 384 ? DigestKind::sha384
                                            : DigestKind::sha512;
      return equals_secret(hmac(kind, secret, message), signature);
    }
    if (algorithm.starts_with("RS")) {
      return verify_signature(KeyKind::rsa, bits, with_line_breaks(find_key(settings, "rsa", header)),
                              message, signature);
    }
    if (algorithm.starts_with("ES")) {
      return verify_signature(KeyKind::ec, bits, with_line_breaks(find_key(settings, "ec", header)), message,
                              signature);
    }
  }
  throw bad_request("Invalid alg header parameter");
}

/// An audience may be one of several.
bool has_value(JsonView claim, std::string_view value) {
  for (const JsonView item : claim.elements()) {
    if (item.string() == value) return true;
  }
  return claim.string() == value;
}

void check_required_claims(const JwtSettings& settings, JsonView header, JsonView claims) {
  for (const auto& [name, value] : settings.required_claims) {
    const bool in_header = name == "alg" || name == "kid" || name == "typ";
    const JsonView claim = (in_header ? header : claims)[name];
    const std::string_view kind = in_header ? " header parameter" : " claim";
    if (!claim.exists()) throw bad_request(concat("Missing ", name, kind));
    if (!value.empty() && !has_value(claim, value)) throw bad_request(concat("Invalid ", name, kind));
  }
}

std::optional<double> time_claim(JsonView claims, std::string_view name) {
  const JsonView claim = claims[name];
  if (!claim.exists()) return std::nullopt;
  if (!claim.is_number()) throw bad_request(concat("Invalid ", name, " claim"));
  return claim.number();
}

std::vector<std::string> roles_in(JsonView claims, const std::vector<std::string>& path) {
  for (const std::string& name : path) claims = claims[name];
  if (claims.exists() && !claims.is_array()) throw malformed_token();
  std::vector<std::string> roles;
  for (const JsonView role : claims.elements()) {
    if (!role.is_string()) throw malformed_token();
    roles.push_back(role.string());
  }
  return roles;
}

}  // namespace

VerifiedToken verify_token(std::string_view token, const JwtSettings& settings, std::time_t now) {
  const std::vector<std::string_view> parts = split(token, '.');
  if (parts.size() != 3) throw malformed_token();
  const Json header = decode_object(parts[0]);
  const Json claims = decode_object(parts[1]);
  const std::string signature = from_base64url(parts[2]).value_or("");
  if (!is_signed(settings, header, token.substr(0, token.rfind('.')), signature))
    throw bad_request("Bad signature");
  check_required_claims(settings, header, claims);

  VerifiedToken verified;
  const auto present = static_cast<double>(now);
  if (time_claim(claims, "nbf") > present) throw unauthorized("nbf not in past");
  if (const auto expiry = time_claim(claims, "exp")) {
    if (*expiry <= present) throw unauthorized("exp not in future");
    verified.expires = static_cast<std::time_t>(std::min(*expiry, 1e15));
  }
  if (claims["sub"].string().empty()) throw unauthorized("Token missing sub claim.");
  verified.user = {claims["sub"].string(), roles_in(claims, settings.roles_path)};
  return verified;
}

}  // namespace coppice::http
