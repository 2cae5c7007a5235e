#include "database/rejected.hpp"

#include "http/routes.hpp"

namespace coppice::http {
namespace {

RejectedQuery query_of(const Request& request) {
  RejectedQuery query{.after = std::string(request.query("after").value_or(""))};
  if (const auto user = request.query("user")) query.user = *user;
  if (const auto id = request.query("id")) query.id = *id;
  return query;
}

Response list(Context& context) {
  const Database& database = context.database();
  const Request& request = context.request();
  RejectedPage page{.include_docs = request.flag("include_docs")};
  page.limit = request.count("limit", page.limit);
  return Response::json(Status::ok, list_rejected(database, query_of(request), page));
}

Response show(Context& context) {
  const Database& database = context.database();
  const AttachmentForm form =
      context.request().flag("attachments") ? AttachmentForm::base64 : AttachmentForm::stub;
  return Response::json(Status::ok, read_rejected(database, context.param("key"), form));
}

Response replay(Context& context) {
  const Database& database = context.database();
  database.require_admin();
  context.request().require_content_type();
  return Response::json(Status::ok, replay_rejected(database, context.request().json_object()));
}

Response discarded(uint64_t count) {
  return Response::json(Status::ok, {{"ok", true}, {"discarded", count}});
}

Response discard_many(Context& context) {
  const Database& database = context.database();
  database.require_admin();
  const RejectedQuery query = query_of(context.request());
  if (!query.user && !query.id && !context.request().flag("all"))
    throw bad_request("Say which to discard, with `user`, `id` or `all=true`.");
  return discarded(discard_rejected(database, query));
}

Response discard_one(Context& context) {
  const RejectedQuery query{.keys = std::vector{std::string(context.param("key"))}};
  if (discard_rejected(context.database(), query) == 0) throw not_found("missing");
  return discarded(1);
}

}  // namespace

void add_rejected_routes(Router& router) {
  router.add(Method::get, "/{db}/_rejected", Runs::on_pool, list);
  router.add(Method::post, "/{db}/_rejected", Runs::on_pool, replay);
  router.add(Method::delete_, "/{db}/_rejected", Runs::on_pool, discard_many);
  router.add(Method::get, "/{db}/_rejected/{key}", Runs::on_pool, show);
  router.add(Method::delete_, "/{db}/_rejected/{key}", Runs::on_pool, discard_one);
}

}  // namespace coppice::http
