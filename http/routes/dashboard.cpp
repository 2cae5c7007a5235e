#include <algorithm>

#include "http/routes.hpp"
#include "support/gzip.hpp"

namespace coppice::http {
namespace {

/// Nothing inline and nothing from elsewhere. With trusted types required and none allowed, a browser refuses
/// to turn any string into markup or code.
constexpr std::string_view content_security_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

Response file_reply(const Request& request, const DashboardFile& file) {
  const bool as_gzip = request.accepts_gzip();
  const std::string etag = concat(file.etag, as_gzip ? "-gzip" : "");
  if (request.has_etag(etag)) return Response::not_modified(etag);
  Payload body(as_gzip ? std::string(file.gzipped) : gunzip(file.gzipped, UINT64_MAX));
  Response response = Response::bytes(Status::ok, file.content_type, std::move(body)).with_etag(etag);
  if (as_gzip) response.add_header("Content-Encoding", "gzip");
  return response;
}

Response get_file(Context& context, std::string_view name) {
  const DashboardFiles files = context.services().dashboard;
  if (files.empty()) throw not_found("This server has no dashboard.");
  const auto file = std::ranges::find(files, name, &DashboardFile::name);
  if (file == files.end()) throw not_found("missing");
  return file_reply(context.request(), *file)
      .with_header("Cache-Control", "no-cache")
      .with_header("Vary", "Accept-Encoding")
      .with_header("Content-Security-Policy", content_security_policy)
      .with_header("X-Content-Type-Options", "nosniff")
      .with_header("Referrer-Policy", "same-origin");
}

/// The page's addresses are relative, as this one is, so that it works under a proxy's path.
Response get_page(Context& context) {
  const std::string_view target = context.request().target();
  if (target.substr(0, target.find('?')).ends_with('/')) return get_file(context, "index.html");
  return Response(Status::moved_permanently).with_header("Location", "_utils/");
}

}  // namespace

void add_dashboard_routes(Router& router) {
  router.add(Method::get, "/_utils", Runs::on_pool, get_page);
  router.add(Method::get, "/_utils/{file}", Runs::on_pool,
             [](Context& context) { return get_file(context, context.param("file")); });
}

}  // namespace coppice::http
