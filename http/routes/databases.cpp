// A database as a whole: its life, its settings and its upkeep.
#include "database/folder.hpp"
#include "database/info.hpp"
#include "database/partition.hpp"
#include "http/routes.hpp"
#include "http/routes/document_request.hpp"
#include "support/percent.hpp"

namespace coppice::http {
namespace {

/// A database is one shard, which covers every hash.
constexpr std::string_view shard_range = "00000000-ffffffff";

DatabaseOptions creation_options(const Request& request) {
  for (const std::string_view name : {"q", "n"}) {
    const auto value = request.query(name);
    if (value && parse_integer(*value).value_or(0) == 0) {
      throw bad_request(concat("The `", name, "` value should be a positive integer."));
    }
  }
  const std::string_view partitioned = request.query("partitioned").value_or("false");
  if (partitioned != "true" && partitioned != "false") throw bad_request("Invalid `partitioned` parameter");
  return {.partitioned = partitioned == "true"};
}

Response create_database(Context& context) {
  const std::string_view name = context.param("db");
  context.folder().create(name, context.user(), creation_options(context.request()));
  return Response::ok(Status::created)
      .with_header("Location", context.absolute_url('/' + percent_encode(name)));
}

Response delete_database(Context& context) {
  if (context.request().query("rev")) {
    throw bad_request(
        "You tried to DELETE a database with a ?=rev parameter. Did you mean to DELETE a document instead?");
  }
  context.folder().remove(context.param("db"), context.user());
  return Response::ok();
}

Response get_database(Context& context) {
  return Response::json(Status::ok, database_info(context.database()));
}

Response get_security(Context& context) {
  return Response::json(Status::ok, Json(context.database().security()->json()));
}

Response put_security(Context& context) {
  const Database& database = context.database();
  database.set_security(context.request().json());
  return Response::ok();
}

uint64_t positive_body(const Request& request, std::string_view name) {
  const int64_t number = request.json().view().integer().value_or(0);
  if (number <= 0) throw bad_request(concat('`', name, "` must be positive integer"));
  return static_cast<uint64_t>(number);
}

Response get_revs_limit(Context& context) {
  return Response::json(Status::ok, to_json(context.database().store().state().revs_limit));
}

Response put_revs_limit(Context& context) {
  context.database().require_admin();
  context.database().store().set_revs_limit(positive_body(context.request(), "revs_limit"));
  return Response::ok();
}

Response get_purged_infos_limit(Context& context) {
  context.user().require_server_admin();
  return Response::json(Status::ok, to_json(context.database().store().state().purged_infos_limit));
}

Response put_purged_infos_limit(Context& context) {
  context.user().require_server_admin();
  context.database().store().set_purged_infos_limit(positive_body(context.request(), "purge_infos_limit"));
  return Response::ok();
}

Response purge(Context& context) {
  context.user().require_server_admin();
  const Database& database = context.database();
  const auto purges = read_revs_by_id<Purge>(context.request());

  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("purge_seq", nullptr).key("purged").begin_object();
  for (const Purge& purged : database.purge(purges)) writer.field(purged.id, purged.revs);
  writer.end_object().end_object();
  return Response::json(Status::created, std::move(text));
}

Response compact(Context& context) {
  context.database().require_admin();
  context.request().require_content_type();
  context.database().store().compact_in_background();
  return Response::ok(Status::accepted);
}

/// Every acknowledged write is on disk already.
Response ensure_full_commit(Context& context) {
  const std::string start_time = instance_start_time(context.database().store());
  context.request().require_content_type();
  return Response::json(Status::created, {{"ok", true}, {"instance_start_time", start_time}});
}

std::vector<std::string_view> shard_nodes(Context& context) {
  context.database().require_member();
  return {node_name};
}

Response get_shards(Context& context) {
  return Response::json(Status::ok, {{"shards", json_object({{shard_range, shard_nodes(context)}})}});
}

Response get_shard_of_document(Context& context) {
  return Response::json(Status::ok, {{"range", shard_range}, {"nodes", shard_nodes(context)}});
}

Response sync_shards(Context& context) {
  context.user().require_server_admin();
  context.database();
  return Response::ok(Status::accepted);
}

Response get_partition(Context& context) {
  const Database& database = context.database();
  const std::string_view partition = context.param("partition");
  const PartitionInfo info = partition_info(database, partition);
  return Response::json(Status::ok,
                        {{"db_name", database.name()},
                         {"sizes", json_object({{"active", info.bytes}, {"external", info.bytes}})},
                         {"partition", partition},
                         {"doc_count", info.doc_count},
                         {"doc_del_count", info.deleted_count}});
}

Response refuse_missing_partition(Context& /*context*/) { throw bad_request("invalid_partition_req"); }

}  // namespace

void add_database_routes(Router& router) {
  router.add(Method::get, "/{db}", Runs::on_loop, get_database);
  router.add(Method::put, "/{db}", Runs::on_pool, create_database);
  router.add(Method::delete_, "/{db}", Runs::on_pool, delete_database);

  router.add(Method::get, "/{db}/_security", Runs::on_loop, get_security);
  router.add(Method::put, "/{db}/_security", Runs::on_pool, put_security);
  router.add(Method::get, "/{db}/_revs_limit", Runs::on_loop, get_revs_limit);
  router.add(Method::put, "/{db}/_revs_limit", Runs::on_pool, put_revs_limit);
  router.add(Method::get, "/{db}/_purged_infos_limit", Runs::on_loop, get_purged_infos_limit);
  router.add(Method::put, "/{db}/_purged_infos_limit", Runs::on_pool, put_purged_infos_limit);

  router.add(Method::post, "/{db}/_purge", Runs::on_pool, purge);
  router.add(Method::post, "/{db}/_compact", Runs::on_pool, compact);
  router.add(Method::post, "/{db}/_ensure_full_commit", Runs::on_loop, ensure_full_commit);

  router.add(Method::get, "/{db}/_shards", Runs::on_loop, get_shards);
  router.add(Method::get, "/{db}/_shards/{docid}", Runs::on_loop, get_shard_of_document);
  router.add(Method::post, "/{db}/_sync_shards", Runs::on_loop, sync_shards);

  router.add_any("/{db}/_partition", Runs::on_loop, refuse_missing_partition);
  router.add(Method::get, "/{db}/_partition/{partition}", Runs::on_pool, get_partition);
}

}  // namespace coppice::http
