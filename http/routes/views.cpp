// Views, and the listings that answer in the same form.

#include "database/views.hpp"

#include "database/all_docs.hpp"
#include "database/partition.hpp"
#include "http/routes.hpp"
#include "http/routes/awaiting_index.hpp"
#include "http/routes/live_feed.hpp"
#include "http/routes/row_stream.hpp"
#include "http/routes/view_options.hpp"

namespace coppice::http {
namespace {

std::string design_id_of(const Context& context) { return concat(design_prefix, context.param("ddoc")); }

/// The database, once the parts of the request that every query has are known to be in order.
const Database& queried_database(Context& context) {
  const Database& database = context.database();
  if (const auto partition = context.find_param("partition")) check_partition(database, *partition);
  if (context.request().method() == Method::post) context.request().require_content_type();
  return database;
}

Response get_view(Context& context, const DatabaseState& asked_at) {
  const Database& database = queried_database(context);
  const std::string design_id = design_id_of(context);
  const std::string_view view = context.param("view");
  const bool live = is_live(context.request());
  ViewQuery query = view_query_of(context);
  query.as_of = asked_at;
  if (context.on_loop() && !live) {
    if (RowCursorPtr rows = query_view_if_quick(database, design_id, view, query))
      return rows_response(std::move(rows));
  }
  if (const IndexDefinitionPtr index = awaited_index(database, design_id, view, query)) {
    return after_update(context, index, get_view, asked_at);
  }
  if (context.on_loop()) return on_pool(get_view, asked_at);
  if (live) return live_response(context, {database, design_id, std::string(view), std::move(query)});
  return rows_response(query_view(database, design_id, view, query));
}

Response post_view_queries(Context& context, const DatabaseState& asked_at) {
  const Database& database = queried_database(context);
  const std::string design_id = design_id_of(context);
  const std::string_view view = context.param("view");
  std::vector<ViewQuery> queries = view_queries_of(context);
  if (queries.empty()) check_view_query(database, design_id, view, view_query_of(context));
  IndexDefinitionPtr index;
  for (ViewQuery& query : queries) {
    query.as_of = asked_at;
    if (IndexDefinitionPtr awaited = awaited_index(database, design_id, view, query))
      index = std::move(awaited);
  }
  if (index) return after_update(context, index, post_view_queries, asked_at);
  const size_t count = queries.size();
  return results_response(count, [database, design_id, view, queries = std::move(queries)](size_t at) {
    return query_view(database, design_id, view, queries[at]);
  });
}

Response get_listing(Context& context, Listing listing) {
  const Database& database = queried_database(context);
  return rows_response(list_documents(database, listing, view_query_of(context)));
}

Response post_listing_queries(Context& context, Listing listing) {
  const Database& database = queried_database(context);
  std::vector<ViewQuery> queries = view_queries_of(context);
  for (const ViewQuery& query : queries) check_listing_query(database, query);
  const size_t count = queries.size();
  return results_response(count, [database, listing, queries = std::move(queries)](size_t index) {
    return list_documents(database, listing, queries[index]);
  });
}

Response get_design_info(Context& context) {
  const Json info = view_index_info(context.database(), design_id_of(context));
  return Response::json(Status::ok, {{"name", context.param("ddoc")}, {"view_index", info}});
}

Response post_compact_views(Context& context) {
  const Database& database = context.database();
  context.request().require_content_type();
  compact_views(database, design_id_of(context));
  return Response::ok(Status::accepted);
}

Response post_view_cleanup(Context& context) {
  clean_up_views(context.database());
  return Response::ok(Status::accepted);
}

Response refuse_temporary_view(Context& context) {
  context.database();
  return Response::error(Status::gone, {"gone", "Temporary views are not supported in CouchDB"});
}

void add_listing(Router& router, const std::string& pattern, Listing listing) {
  router.add({Method::get, Method::post}, pattern, Runs::on_pool,
             [listing](Context& context) { return get_listing(context, listing); });
  router.add(Method::post, pattern + "/queries", Runs::on_pool,
             [listing](Context& context) { return post_listing_queries(context, listing); });
}

}  // namespace

void add_view_routes(Router& router) {
  for (const std::string scope : {"/{db}", "/{db}/_partition/{partition}"}) {
    const std::string view = scope + "/_design/{ddoc}/_view/{view}";
    router.add({Method::get, Method::post}, view, Runs::on_loop, as_of_request(get_view));
    router.add(Method::post, view + "/queries", Runs::on_pool, as_of_request(post_view_queries));
    add_listing(router, scope + "/_all_docs", Listing::all);
  }
  add_listing(router, "/{db}/_design_docs", Listing::design);
  add_listing(router, "/{db}/_local_docs", Listing::local);
  router.add(Method::get, "/{db}/_design/{ddoc}/_info", Runs::on_pool, get_design_info);
  router.add(Method::post, "/{db}/_compact/{ddoc}", Runs::on_pool, post_compact_views);
  router.add(Method::post, "/{db}/_view_cleanup", Runs::on_pool, post_view_cleanup);
  router.add_any("/{db}/_temp_view", Runs::on_loop, refuse_temporary_view);
}

}  // namespace coppice::http
