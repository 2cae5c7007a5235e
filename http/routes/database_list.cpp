#include "database/folder.hpp"
#include "database/info.hpp"
#include "http/config.hpp"
#include "http/routes.hpp"
#include "views/view_query.hpp"

namespace coppice::http {
namespace {

constexpr size_t names_per_pull = 500;
constexpr uint64_t default_max_info_keys = 100;

void require_lister(const Context& context) {
  if (context.config().flag("chttpd", "admin_only_all_dbs", true)) context.user().require_server_admin();
}

void write_info(JsonWriter& writer, const Context& context, std::string_view name) {
  writer.begin_object().field("key", name);
  try {
    context.folder().engine().catch_up(name);
    const Database database = context.folder().open(name, context.user());
    writer.field("info", database_info(database));
    if (context.request().query("conflicts") == "true" && database.is_admin())
      writer.field("conflict_count", database.store().state().conflict_count);
  } catch (const Error& error) {
    if (status_for(error) >= Status::internal_server_error) throw;
    writer.field("error", error.name() == "illegal_database_name" ? "not_found" : error.name());
  }
  writer.end_object();
}

/// Keys that are not strings sort before every name.
IdRange range_of(const ViewQuery& query) {
  const bool ascending = query.direction == Direction::ascending;
  const Json& low = ascending ? query.start_key : query.end_key;
  const Json& high = ascending ? query.end_key : query.start_key;
  IdRange range{.begin = low.view().string(), .direction = query.direction};
  if (low.view().is_string() && !ascending && !query.inclusive_end) range.begin = key_after(range.begin);
  if (high.exists()) {
    range.end = high.view().string();
    if (!ascending || query.inclusive_end) range.end = key_after(range.end);
  }
  return range;
}

class DatabaseList final : public BodyStream {
 public:
  enum class Rows { names, info };

  DatabaseList(const Context& context, const ViewQuery& query, Rows rows)
      : context_(context), range_(range_of(query)), skip_(query.skip), left_(query.limit), rows_(rows) {}

  Next pull(Payload& out) override {
    const std::vector<std::string> names = next_names();
    std::string& text = out.text();
    if (!std::exchange(opened_, true)) text += '[';
    for (const std::string& name : names) {
      if (std::exchange(has_rows_, true)) text += ',';
      JsonWriter writer(text);
      rows_ == Rows::names ? void(writer.value(name)) : write_info(writer, context_, name);
    }
    if (names.size() == names_per_pull) return Next::more();
    text += "]\n";
    return Next::done();
  }

 private:
  std::vector<std::string> next_names() {
    std::vector<std::string> names;
    if (left_ == 0) return names;
    context_.folder().engine().list(range_, [&](const DatabaseIdentity& database) {
      if (skip_ > 0) {
        --skip_;
        return true;
      }
      names.push_back(database.name);
      return --left_ > 0 && names.size() < names_per_pull;
    });
    if (!names.empty()) range_.resume_after(names.back());
    return names;
  }

  const Context& context_;
  IdRange range_;
  uint64_t skip_;
  uint64_t left_;
  Rows rows_;
  bool opened_ = false;
  bool has_rows_ = false;
};

Response list(Context& context, DatabaseList::Rows rows) {
  require_lister(context);
  ViewQuery query;
  for (const Field& field : context.request().query_fields()) query.set(field.name, field.value);
  return Response::json_stream(Status::ok, std::make_unique<DatabaseList>(context, query, rows));
}

Response post_dbs_info(Context& context) {
  require_lister(context);
  context.request().require_content_type();
  const Json body = context.request().json_object();
  const JsonView keys = body["keys"];
  if (!keys.exists()) throw bad_request("`keys` member must exist.");
  if (!keys.is_array()) throw bad_request("`keys` member must be an array.");
  if (keys.size() >
      context.config().number("chttpd", "max_db_number_for_dbs_info_req", default_max_info_keys)) {
    throw bad_request("too_many_keys");
  }
  std::string text;
  JsonWriter writer(text);
  writer.begin_array();
  for (const JsonView key : keys.elements()) {
    if (!key.is_string()) throw bad_request("`keys` must hold only strings.");
    write_info(writer, context, key.string());
  }
  writer.end_array();
  return Response::json(Status::ok, std::move(text));
}

}  // namespace

void add_database_list_routes(Router& router) {
  using Rows = DatabaseList::Rows;
  router.add(Method::get, "/_all_dbs", Runs::on_pool,
             [](Context& context) { return list(context, Rows::names); });
  router.add(Method::get, "/_dbs_info", Runs::on_pool,
             [](Context& context) { return list(context, Rows::info); });
  router.add(Method::post, "/_dbs_info", Runs::on_pool, post_dbs_info);
}

}  // namespace coppice::http
