#include "http/cors.hpp"

#include <algorithm>

namespace coppice::http {
namespace {

bool lists(const std::vector<std::string>& items, std::string_view wanted) {
  return std::any_of(items.begin(), items.end(),
                     [&](const std::string& item) { return equals_ignoring_case(item, wanted); });
}

std::optional<std::string_view> allowed_origin(const CorsSettings& cors, const Request& request) {
  const auto origin = request.header("Origin");
  return origin && (lists(cors.origins, *origin) || lists(cors.origins, "*")) ? origin : std::nullopt;
}

}  // namespace

std::optional<Response> answer_preflight(const CorsSettings& cors, const Request& request) {
  if (!cors.enabled || request.method() != Method::options || !allowed_origin(cors, request))
    return std::nullopt;
  if (!lists(cors.methods, request.header("Access-Control-Request-Method").value_or(""))) return std::nullopt;
  const std::string_view headers = request.header("Access-Control-Request-Headers").value_or("");
  for (const std::string_view header : split(headers, ',')) {
    if (!trim(header).empty() && !lists(cors.headers, trim(header))) return std::nullopt;
  }
  std::string methods;
  for (const std::string& method : cors.methods) methods.append(methods.empty() ? "" : ", ").append(method);
  return Response(Status::no_content)
      .with_header("Access-Control-Allow-Methods", methods)
      .with_header("Access-Control-Allow-Headers", headers)
      .with_header("Access-Control-Max-Age", concat(cors.max_age));
}

void add_cors_headers(const CorsSettings& cors, const Request& request, Response& response) {
  if (!cors.enabled) return;
  response.add_header("Vary", "Origin");
  const auto origin = allowed_origin(cors, request);
  // A preflight that was turned down must not look as if it had passed.
  if (!origin || (request.method() == Method::options && response.status() != Status::no_content)) return;
  response.add_header("Access-Control-Allow-Origin", *origin);
  response.add_header("Access-Control-Expose-Headers", cors.exposed_headers);
  if (cors.credentials) response.add_header("Access-Control-Allow-Credentials", "true");
}

}  // namespace coppice::http
