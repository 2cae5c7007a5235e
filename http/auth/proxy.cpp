#include "http/auth/proxy.hpp"

#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/text.hpp"

namespace coppice::http {
namespace {

constexpr size_t sha1_bytes = 20;

/// The token is an HMAC of the name, in hex. Proxies set up for CouchDB before 3.3.2 make it with SHA-1.
bool is_token_for(std::string_view name, std::string_view token, std::string_view secret) {
  const std::string mac = from_hex(token).value_or("");
  return !secret.empty() &&
         equals_secret(mac,
                       hmac(mac.size() == sha1_bytes ? DigestKind::sha1 : DigestKind::sha256, secret, name));
}

}  // namespace

std::optional<User> user_from_proxy(const Request& request, const ServerSettings& settings) {
  const ProxySettings& proxy = settings.proxy;
  if (!proxy.enabled) return std::nullopt;
  const std::string_view name = request.header(proxy.name_header).value_or("");
  const std::string_view token = request.header(proxy.token_header).value_or("");
  if (name.empty() || (proxy.needs_token && !is_token_for(name, token, settings.cookies.secret)))
    return std::nullopt;

  User user{.name = std::string(name)};
  for (const std::string_view role : split(request.header(proxy.roles_header).value_or(""), ',')) {
    if (!trim(role).empty()) user.roles.emplace_back(trim(role));
  }
  return user;
}

}  // namespace coppice::http
