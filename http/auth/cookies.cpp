#include "http/auth/cookies.hpp"

#include <cstdio>

#include "support/dates.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice::http {
namespace {

std::string signed_part(const SessionCookie& cookie) {
  char time[24];
  std::snprintf(time, sizeof time, "%llX", static_cast<unsigned long long>(cookie.issued_at));
  return concat(cookie.name, ':', std::string_view(time));
}

std::string sign(const SessionCookie& cookie, std::string_view salt, const CookieSettings& settings) {
  return hmac(DigestKind::sha256, concat(settings.secret, salt), signed_part(cookie));
}

}  // namespace

SessionCookie SessionCookie::issue(std::string name, std::string_view salt, const CookieSettings& settings) {
  SessionCookie cookie{.name = std::move(name), .issued_at = std::time(nullptr)};
  cookie.signature = sign(cookie, salt, settings);
  return cookie;
}

SessionCookie SessionCookie::parse(std::string_view value) {
  const std::string text = from_base64url(value).value_or("");
  const size_t name_end = text.find(':');
  const size_t time_end = text.find(':', name_end + 1);
  uint32_t time = 0;
  if (time_end == std::string::npos ||
      std::from_chars(&text[name_end + 1], &text[time_end], time, 16).ptr != &text[time_end]) {
    throw bad_request("Malformed AuthSession cookie. Please clear your cookies.");
  }
  return {text.substr(0, name_end), time, text.substr(time_end + 1)};
}

bool SessionCookie::is_signed_with(std::string_view salt, const CookieSettings& settings) const {
  return equals_secret(signature, sign(*this, salt, settings));
}

std::string SessionCookie::value() const { return to_base64url(concat(signed_part(*this), ':', signature)); }

std::string set_cookie(std::string_view value, const CookieSettings& settings, const Request& request) {
  std::string header = concat(session_cookie_name, '=', value, "; Version=1");
  if (settings.persistent) {
    const std::time_t expires = std::time(nullptr) + static_cast<std::time_t>(settings.lifetime_seconds);
    header += concat("; Expires=", http_date(expires), "; Max-Age=", settings.lifetime_seconds);
  }
  if (request.seems_secure()) header += "; Secure";
  return concat(header, "; Path=/; HttpOnly", settings.attributes);
}

}  // namespace coppice::http
