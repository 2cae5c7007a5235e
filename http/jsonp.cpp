#include "http/jsonp.hpp"

#include "support/error.hpp"

namespace coppice::http {
namespace {

std::string_view requested_callback(const Request& request, const ServerSettings& settings) {
  return settings.allow_jsonp ? request.query("callback").value_or("") : std::string_view();
}

bool is_name(std::string_view text) {
  return text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._[]") ==
         std::string_view::npos;
}

}  // namespace

std::string_view jsonp_callback(const Request& request, const ServerSettings& settings) {
  const std::string_view callback = requested_callback(request, settings);
  return is_name(callback) ? callback : std::string_view();
}

void check_jsonp_callback(const Request& request, const ServerSettings& settings) {
  if (!is_name(requested_callback(request, settings))) throw bad_request("invalid_callback");
}

}  // namespace coppice::http
