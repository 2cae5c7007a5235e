#pragma once

#include <curl/curl.h>

#include <memory>
#include <optional>
#include <string>

namespace coppice::replication {

/// A URL as libcurl reads it, so that what we check is what it connects to.
class Url {
 public:
  /// Once it holds a URL, `text` may be relative to that. False if it is malformed.
  bool set(const std::string& text) {
    return curl_url_set(handle_.get(), CURLUPART_URL, text.c_str(),
                        CURLU_PATH_AS_IS | CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK;
  }

  std::optional<std::string> part(CURLUPart which, unsigned flags = 0) const {
    char* text = nullptr;
    if (curl_url_get(handle_.get(), which, &text, flags) != CURLUE_OK) return std::nullopt;
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
    return text;
  }

  std::string scheme() const { return part(CURLUPART_SCHEME).value_or(""); }
  bool is_http() const { return scheme() == "http" || scheme() == "https"; }
  /// The scheme, the host, and the port unless it is the default.
  std::string origin() const {
    const auto port = part(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
    return scheme() + "://" + part(CURLUPART_HOST).value_or("") + (port ? ':' + *port : "");
  }
  /// Without a login or a fragment.
  std::string text() const {
    const auto query = part(CURLUPART_QUERY);
    return origin() + part(CURLUPART_PATH).value_or("/") + (query ? '?' + *query : "");
  }

 private:
  std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> handle_{curl_url(), curl_url_cleanup};
};

}  // namespace coppice::replication
