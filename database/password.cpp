#include "database/password.hpp"

#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/json_writer.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

constexpr std::string_view simple_prefix = "-hashed-";
constexpr std::string_view pbkdf2_prefix = "-pbkdf2";
/// What a hash that names no function was made with.
constexpr std::string_view legacy_prf = "sha";

std::optional<DigestKind> find_prf(std::string_view name) {
  if (name == "sha") return DigestKind::sha1;
  if (name == "sha224") return DigestKind::sha224;
  if (name == "sha256") return DigestKind::sha256;
  if (name == "sha384") return DigestKind::sha384;
  if (name == "sha512") return DigestKind::sha512;
  return std::nullopt;
}

std::string derive_key(const PasswordHash& hash, std::string_view password) {
  if (hash.scheme == PasswordHash::Scheme::simple) {
    return to_hex(digest(DigestKind::sha1, concat(password, hash.salt)));
  }
  return to_hex(key_from_password(find_prf(hash.prf).value(), password, hash.salt, hash.iterations));
}

std::optional<PasswordHash> simple_hash(std::string_view key, std::string_view salt) {
  if (key.empty()) return std::nullopt;
  return PasswordHash{.scheme = PasswordHash::Scheme::simple,
                      .prf = std::string(legacy_prf),
                      .salt = std::string(salt),
                      .key = to_lower(key)};
}

std::optional<PasswordHash> pbkdf2_hash(std::string_view prf, std::string_view key, std::string_view salt,
                                        std::optional<int64_t> iterations) {
  if (!find_prf(prf) || key.empty() || !iterations || *iterations < 1 ||
      *iterations > max_password_iterations) {
    return std::nullopt;
  }
  return PasswordHash{.prf = std::string(prf),
                      .iterations = static_cast<uint32_t>(*iterations),
                      .salt = std::string(salt),
                      .key = to_lower(key)};
}

}  // namespace

PasswordHash PasswordHash::create(std::string_view password, uint32_t iterations) {
  PasswordHash hash{.iterations = iterations, .salt = random_uuid()};
  hash.key = derive_key(hash, password);
  return hash;
}

std::optional<PasswordHash> PasswordHash::from_fields(JsonView user_document) {
  const JsonView scheme = user_document["password_scheme"];
  const std::string salt = user_document["salt"].string();
  if (!scheme.exists() || scheme.string() == "simple")
    return simple_hash(user_document["password_sha"].string(), salt);
  if (scheme.string() != "pbkdf2") return std::nullopt;
  const JsonView prf = user_document["pbkdf2_prf"];
  return pbkdf2_hash(prf.exists() ? prf.string() : std::string(legacy_prf),
                     user_document["derived_key"].string(), salt, user_document["iterations"].integer());
}

std::optional<PasswordHash> PasswordHash::parse(std::string_view text) {
  if (text.starts_with(simple_prefix)) {
    const auto fields = split(text.substr(simple_prefix.size()), ',');
    return fields.size() == 2 ? simple_hash(fields[0], fields[1]) : std::nullopt;
  }
  if (!text.starts_with(pbkdf2_prefix)) return std::nullopt;
  text.remove_prefix(pbkdf2_prefix.size());
  const size_t dash = text.find('-');
  if (dash == std::string_view::npos || (dash > 0 && text[0] != ':')) return std::nullopt;
  const auto fields = split(text.substr(dash + 1), ',');
  if (fields.size() != 3) return std::nullopt;
  return pbkdf2_hash(dash == 0 ? legacy_prf : text.substr(1, dash - 1), fields[0], fields[1],
                     parse_integer<int64_t>(fields[2]));
}

bool PasswordHash::verify(std::string_view password) const {
  return equals_secret(derive_key(*this, password), key);
}

void PasswordHash::write_fields(JsonWriter& writer) const {
  if (scheme == Scheme::simple) {
    writer.field("password_scheme", "simple").field("password_sha", key);
  } else {
    writer.field("password_scheme", "pbkdf2").field("pbkdf2_prf", prf);
    writer.field("iterations", iterations).field("derived_key", key);
  }
  writer.field("salt", salt);
}

std::string PasswordHash::str() const {
  if (scheme == Scheme::simple) return concat(simple_prefix, key, ',', salt);
  return concat(pbkdf2_prefix, prf == legacy_prf ? "" : ":" + prf, '-', key, ',', salt, ',', iterations);
}

}  // namespace coppice
