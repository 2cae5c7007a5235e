#include "http/routes/clients.hpp"

#include "http/routes.hpp"

namespace coppice::http {
namespace {

ClientOrigin origin_of(const Request& request) {
  return {.address = request.peer(), .agent = request.header("User-Agent").value_or("")};
}

ClientQuery query_of(const Request& request) {
  const ClientQuery defaults;
  return {.skip = request.count("skip", defaults.skip), .limit = request.count("limit", defaults.limit)};
}

Response list_all(Context& context) {
  SyncClients& clients = context.services().clients;
  return Response::json(Status::ok, to_json(clients.list(context.user(), query_of(context.request()))));
}

Response list_of_database(Context& context) {
  SyncClients& clients = context.services().clients;
  return Response::json(Status::ok, to_json(clients.list(context.database(), query_of(context.request()))));
}

}  // namespace

void note_checkpoint(Context& context, SyncClients::Use use, std::string_view id, JsonView body) {
  context.services().clients.note_checkpoint(context.database(), origin_of(context.request()), use, id, body);
}

void note_feed(Context& context, std::string_view sequence) {
  context.services().clients.note_feed(context.database(), origin_of(context.request()), sequence);
}

void add_client_routes(Router& router) {
  router.add(Method::get, "/_clients", Runs::on_pool, list_all);
  router.add(Method::get, "/{db}/_clients", Runs::on_pool, list_of_database);
}

}  // namespace coppice::http
