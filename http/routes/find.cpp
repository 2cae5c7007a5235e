#include "database/find.hpp"

#include <algorithm>

#include "database/mango_indexes.hpp"
#include "database/partition.hpp"
#include "http/routes.hpp"
#include "http/routes/awaiting_index.hpp"
#include "http/routes/live_feed.hpp"
#include "http/snapshot_stream.hpp"

namespace coppice::http {
namespace {

constexpr uint64_t bytes_per_pull = 128 << 10;
// Long enough that most errors come before the headers, and short enough to notice a client that has gone.
constexpr std::chrono::seconds time_per_pull{1};

class FindStream final : public SnapshotStream {
 public:
  explicit FindStream(FindCursor cursor) : cursor_(std::move(cursor)) {}

  /// The whole reply, if it can be had without leaving the network thread.
  std::optional<std::string> reply_if_quick() {
    cursor_.read_if_quick([this](JsonView document) { add(document); });
    if (!cursor_.is_done()) return std::nullopt;
    finish();
    return std::move(text_);
  }

  IndexDefinitionPtr awaited_index() const { return cursor_.awaited_index(); }

  Next pull(Payload& out) override {
    const auto deadline = std::chrono::steady_clock::now() + time_per_pull;
    while (!cursor_.is_done() && text_.size() < bytes_per_pull &&
           std::chrono::steady_clock::now() < deadline) {
      cursor_.read([this](JsonView document) { add(document); });
    }
    if (cursor_.is_done()) {
      finish();
      text_ += '\n';
    }
    out.text() += text_;
    text_.clear();
    return cursor_.is_done() ? Next::done() : Next::more();
  }

 private:
  void add(JsonView document) {
    text_ += std::exchange(has_documents_, true) ? ",\n" : "\n";
    text_ += document.text();
  }

  void finish() {
    text_ += "\n],\n";
    text_.append(cursor_.summary().text(), 1);
  }

  FindCursor cursor_;
  std::string text_ = R"({"docs":[)";
  bool has_documents_ = false;
};

Json json_body(const Request& request) {
  request.require_content_type();
  return request.json_object();
}

/// Each member of the body is a parameter of its own. One that is a string may go without its quotes.
Json body_in_url(const Request& request) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (const std::string_view name :
       {"selector", "fields", "sort", "limit", "skip", "use_index", "bookmark", "conflicts"}) {
    const std::optional<std::string_view> value = request.query(name);
    if (!value) continue;
    const bool is_bare = (name == "use_index" || name == "bookmark") && value->find_first_of("\"[") != 0;
    writer.field(name, (is_bare ? to_json(*value) : Json::parse(*value)).view());
  }
  writer.end_object();
  return Json::trusted(std::move(text));
}

mango::FindQuery query_of(Context& context) {
  const Request& request = context.request();
  const Database& database = context.database();
  const std::optional<std::string_view> partition = context.find_param("partition");
  if (partition) check_partition(database, *partition);
  mango::FindQuery query =
      mango::FindQuery::parse(request.method() == Method::post ? json_body(request) : body_in_url(request));
  if (partition) {
    if (query.partition && query.partition != partition)
      throw bad_request("Conflicting value for `partition` in request");
    query.partition = *partition;
  }
  return query;
}

Response find(Context& context, const DatabaseState& asked_at) {
  mango::FindQuery query = query_of(context);
  query.as_of = asked_at;
  auto stream = std::make_unique<FindStream>(FindCursor(context.database(), std::move(query)));
  const bool live = is_live(context.request());
  if (std::optional<std::string> reply = live ? std::nullopt : stream->reply_if_quick())
    return Response::json(Status::ok, std::move(*reply));
  if (const IndexDefinitionPtr index = stream->awaited_index())
    return after_update(context, index, find, asked_at);
  if (!live) return Response::json_stream(Status::ok, std::move(stream));
  return Response::on_pool(
      [](Context& pooled) { return live_response(pooled, {pooled.database(), query_of(pooled)}); });
}

/// A browser's EventSource cannot POST.
Response get_live_find(Context& context, const DatabaseState& asked_at) {
  if (is_live(context.request())) return find(context, asked_at);
  return Response::error({"method_not_allowed", "Only POST allowed"}).with_header("Allow", "POST");
}

Response explain(Context& context) {
  return Response::json(Status::ok, FindCursor(context.database(), query_of(context)).explain());
}

uint64_t count_parameter(const Request& request, std::string_view name, uint64_t otherwise) {
  const std::optional<std::string_view> text = request.query(name);
  if (!text) return otherwise;
  const std::optional<int64_t> count = parse_integer<int64_t>(*text);
  if (!count) throw bad_request(concat("`", name, "` must be an integer."));
  return *count < 0 ? otherwise : *count;
}

Response list_indexes(Context& context) {
  context.database().require_listing();
  const std::shared_ptr<const MangoIndexes> found = mango_indexes(context.database());
  std::vector<const mango::JsonIndex*> indexes;
  for (const mango::JsonIndex& index : found->indexes) indexes.push_back(&index);
  std::sort(indexes.begin(), indexes.end(), [](const mango::JsonIndex* a, const mango::JsonIndex* b) {
    return std::tie(a->design_id, a->name) < std::tie(b->design_id, b->name);
  });

  const uint64_t total = indexes.size() + 1;
  const uint64_t first = std::min(total, count_parameter(context.request(), "skip", 0));
  const uint64_t end = std::min(total, first + count_parameter(context.request(), "limit", total));
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().field("total_rows", total).key("indexes").begin_array();
  for (uint64_t i = first; i < end; ++i)
    i == 0 ? writer.value(mango::all_docs_index_json()) : writer.value(*indexes[i - 1]);
  writer.end_array().end_object();
  return Response::json(Status::ok, std::move(text));
}

Response create_index(Context& context) {
  const Database& database = context.database();
  const auto request = mango::IndexRequest::parse(json_body(context.request()));
  const bool created = create_mango_index(database, request);
  return Response::json(
      Status::ok,
      {{"result", created ? "created" : "exists"}, {"id", request.design_id}, {"name", request.name}});
}

Response delete_index(Context& context) {
  const Database& database = context.database();
  if (context.param("type") != "json") throw not_found("missing");
  delete_mango_index(database, mango::design_id_of(context.param("ddoc")), context.param("name"));
  return Response::ok();
}

Response delete_indexes(Context& context) {
  const Database& database = context.database();
  const Json body = json_body(context.request());
  mango::check_keys(body, {"docids", "w"});
  std::vector<std::string> ids;
  for (const JsonView id : body["docids"].elements()) {
    if (id.is_string()) ids.push_back(mango::design_id_of(id.string()));
  }
  if (!body["docids"].is_array() || ids.size() != body["docids"].size()) {
    throw Error("invalid_bulk_docs",
                concat("Bulk Delete requires an array of non-null docids. Docids: ", body["docids"].text()));
  }

  std::vector<Json> successes;
  std::vector<Json> failures;
  // CouchDB reports them last first.
  for (auto id = ids.rbegin(); id != ids.rend(); ++id) {
    try {
      delete_mango_indexes(database, *id);
      successes.push_back(json_object({{"id", *id}, {"ok", true}}));
    } catch (const Error& error) {
      failures.push_back(json_object({{"id", *id}, {"error", error.name()}}));
    }
  }
  return Response::json(Status::ok, {{"success", successes}, {"fail", failures}});
}

}  // namespace

void add_find_routes(Router& router) {
  for (const std::string_view scope : {"/{db}", "/{db}/_partition/{partition}"}) {
    router.add(Method::post, concat(scope, "/_find"), Runs::on_loop, as_of_request(find));
    router.add(Method::get, concat(scope, "/_find"), Runs::on_loop, as_of_request(get_live_find));
    router.add(Method::post, concat(scope, "/_explain"), Runs::on_pool, explain);
  }
  router.add(Method::get, "/{db}/_index", Runs::on_pool, list_indexes);
  router.add(Method::post, "/{db}/_index", Runs::on_pool, create_index);
  router.add(Method::post, "/{db}/_index/_bulk_delete", Runs::on_pool, delete_indexes);
  router.add(Method::delete_, "/{db}/_index/{ddoc}/{type}/{name}", Runs::on_pool, delete_index);
  router.add(Method::delete_, "/{db}/_index/_design/{ddoc}/{type}/{name}", Runs::on_pool, delete_index);
}

}  // namespace coppice::http
