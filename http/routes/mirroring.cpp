// What `coppice diff` and `coppice mirror` ask of a Coppice server.
#include "database/leaf_digests.hpp"
#include "database/position_map.hpp"
#include "http/routes.hpp"

namespace coppice::http {
namespace {

Response digests(Context& context) {
  const Database& database = context.database();
  context.request().require_content_type();
  const DigestQuery query = DigestQuery::parse(context.request().json_object());
  return Response::json(Status::ok, digest_leaves(database, query));
}

Response get_positions(Context& context) {
  return Response::json(Status::ok, to_json(read_position_map(context.database())));
}

Response put_positions(Context& context) {
  context.user().require_server_admin();
  save_position_map(context.database(), PositionMap(context.request().json_object()));
  return Response::ok();
}

}  // namespace

void add_mirroring_routes(Router& router) {
  router.add(Method::post, "/{db}/_digests", Runs::on_pool, digests);
  router.add(Method::get, "/{db}/_positions", Runs::on_pool, get_positions);
  router.add(Method::put, "/{db}/_positions", Runs::on_pool, put_positions);
}

}  // namespace coppice::http
