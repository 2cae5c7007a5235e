#include "http/routes/view_options.hpp"

#include "support/error.hpp"

namespace coppice::http {
namespace {

/// Each query is held, parsed, until the reply ends.
constexpr size_t max_queries = 10'000;
/// Each also has its own copy of the options in the URL.
constexpr size_t max_copied_bytes = 32 << 20;

void set_from_url(ViewQuery& query, const Context& context) {
  const auto keys = context.request().query("keys");
  // In CouchDB the listings have words of their own for this.
  if (keys && !context.find_param("view") && !Json::parse(*keys).view().is_array()) {
    throw bad_request("`keys` parameter must be an array.");
  }
  for (const Field& field : context.request().query_fields()) query.set(field.name, field.value);
}

void set_partition(ViewQuery& query, const Context& context) {
  const std::optional<std::string_view> partition = context.find_param("partition");
  if (!partition) return;
  if (query.partition && query.partition != partition) {
    throw bad_request("Conflicting value for `partition` in query string");
  }
  query.partition = *partition;
}

void set_from_body(ViewQuery& query, JsonView body, const Context& context) {
  if (const JsonView keys = body["keys"]; keys.exists() && !keys.is_array()) {
    throw bad_request(context.find_param("view") ? "`keys` member must be an array."
                                                 : "`keys` body member must be an array.");
  }
  query.set_all(body);
}

}  // namespace

ViewQuery view_query_of(const Context& context) {
  const Request& request = context.request();
  ViewQuery query;
  if (request.method() == Method::post) set_from_body(query, request.json_object(), context);
  set_from_url(query, context);
  set_partition(query, context);
  return query;
}

std::vector<ViewQuery> view_queries_of(const Context& context) {
  const Json body = context.request().json_object();
  const JsonView listed = body["queries"];
  if (!listed.exists()) throw bad_request("POST body must include `queries` parameter.");
  if (!listed.is_array()) throw bad_request("`queries` member must be an array.");
  if (listed.size() > max_queries)
    throw bad_request(concat("At most ", max_queries, " queries are allowed."));
  if (listed.size() * context.request().target().size() > max_copied_bytes)
    throw Error("too_large", "The URL is too long for this many queries.");

  ViewQuery shared;
  set_from_url(shared, context);
  std::vector<ViewQuery> queries;
  for (const JsonView options : listed.elements()) {
    if (!options.is_object()) throw bad_request("Each of `queries` must be an object.");
    queries.emplace_back(shared).set_all(options);
    set_partition(queries.back(), context);
  }
  return queries;
}

}  // namespace coppice::http
