#include <curl/curl.h>

#include <algorithm>
#include <memory>

#include "replicator/remote/url.hpp"
#include "replicator/specification.hpp"
#include "support/encoding.hpp"
#include "support/percent.hpp"
#include "support/text.hpp"

namespace coppice::replication {
namespace {

bool is_control(char character) { return static_cast<unsigned char>(character) < ' ' || character == '\x7F'; }

bool is_header_name(std::string_view name) {
  return !name.empty() &&
         std::all_of(name.begin(), name.end(), [](char c) { return c > ' ' && c < '\x7F' && c != ':'; });
}

}  // namespace

RemoteAddress RemoteAddress::parse(std::string_view text) {
  Url url;
  if (std::any_of(text.begin(), text.end(), is_control) || !url.set(std::string(text))) {
    throw bad_request(
        "A database's URL is malformed. In a password, escape characters such as @, / and # with %.");
  }
  if (!url.is_http()) throw bad_request("A database's URL must start with http:// or https://.");
  if (url.part(CURLUPART_QUERY) || url.part(CURLUPART_FRAGMENT)) {
    throw bad_request("A database's URL cannot have a query or a fragment.");
  }
  std::string path = url.part(CURLUPART_PATH).value_or("");
  while (path.ends_with('/')) path.pop_back();
  if (path.empty()) throw bad_request("A database's URL must end with the database's name.");

  RemoteAddress address{.url = url.origin() + path};
  if (const auto name = url.part(CURLUPART_USER); name && !name->empty()) {
    address.login = {percent_decode(*name), percent_decode(url.part(CURLUPART_PASSWORD).value_or(""))};
  }
  return address;
}

void RemoteAddress::add_header(std::string_view name, std::string_view value) {
  if (!is_header_name(name) || std::any_of(value.begin(), value.end(), is_control)) {
    throw bad_request("A header has characters that HTTP does not allow.");
  }
  for (const std::string_view ours :
       {"accept", "accept-encoding", "content-length", "content-type", "transfer-encoding"}) {
    if (equals_ignoring_case(name, ours)) return;
  }
  if (equals_ignoring_case(name, "authorization")) {
    constexpr std::string_view basic = "basic ";
    login.reset();
    const auto pair =
        to_lower(value).starts_with(basic) ? from_base64(trim(value.substr(basic.size()))) : std::nullopt;
    if (const size_t colon = pair ? pair->find(':') : std::string::npos; colon != std::string::npos) {
      login = {pair->substr(0, colon), pair->substr(colon + 1)};
      return;
    }
  }
  headers.push_back(concat(name, ": ", value));
}

}  // namespace coppice::replication
