#include "database/changes.hpp"

#include "http/auth/account_watch.hpp"
#include "http/feed.hpp"
#include "http/routes.hpp"
#include "http/routes/clients.hpp"
#include "http/script_request.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"

namespace coppice::http {
namespace {

class ChangesFeed final : public FeedSource {
 public:
  ChangesFeed(Context& context, ChangesOptions options)
      : context_(context),
        is_replicating_(options.style == ChangesStyle::all_docs && options.direction == Direction::ascending),
        cursor_(context.database(), std::move(options)),
        account_(context) {}

  Progress read(Payload& out, Framing& framing) override {
    if (std::exchange(has_read_, true)) account_.check();
    const ChangesBatch batch = cursor_.next();
    for (size_t i = 0; i < batch.rows.size(); ++i) {
      framing.begin_row(out.text());
      cursor_.append_row(out, batch, i);
      framing.end_row(out.text(), batch.rows[i].sequence);
    }
    if (is_replicating_) note_feed(context_, cursor_.last_seq());
    if (cursor_.is_finished()) return Progress::finished;
    return cursor_.is_caught_up() ? Progress::caught_up : Progress::more;
  }

  std::string sequence_text(uint64_t sequence) const override { return cursor_.sequence_text(sequence); }
  Json summary() const override {
    return json_object({{"last_seq", cursor_.last_seq()}, {"pending", cursor_.pending()}});
  }
  Subscription watch(std::function<void()> listener) override {
    return cursor_.watch(account_.watch(std::move(listener)));
  }

 private:
  Context& context_;
  const bool is_replicating_;
  ChangesCursor cursor_;
  AccountWatch account_;
  bool has_read_ = false;
};

IdsFilter parse_ids_filter(const Request& request) {
  const std::optional<std::string_view> parameter = request.query("doc_ids");
  const Json body = request.body().empty() ? Json() : request.json_object();
  const Json query = parameter && !body["doc_ids"].exists() ? Json::parse(*parameter) : Json();
  const JsonView ids = query.exists() ? query.view() : body["doc_ids"];

  IdsFilter filter;
  for (const JsonView id : ids.elements()) {
    if (id.is_string()) filter.ids.push_back(id.string());
  }
  if (!ids.is_array() || filter.ids.size() != ids.size()) {
    throw bad_request("`doc_ids` filter parameter is not a list of doc ids.");
  }
  return filter;
}

void parse_selector_filter(const Request& request, ChangesOptions& options) {
  const Json body = request.method() == Method::post ? request.json_object() : Json();
  const JsonView selector = body["selector"];
  const JsonView fields = body["fields"];
  if (!body.exists()) throw bad_request("Selector must be specified in POST payload");
  if (!selector.is_object()) throw bad_request("Selector error: expected a JSON object");
  if (fields.exists() && !fields.is_array()) throw bad_request("Selector error: fields must be JSON array");
  try {
    options.filter = Selector(selector);
    if (fields.exists()) options.fields = mango::Projection(fields);
  } catch (const Error& error) {
    throw bad_request(error.reason());
  }
}

void parse_filter(Context& context, ChangesOptions& options) {
  const Request& request = context.request();
  const std::string_view name = request.query("filter").value_or("");
  if (name == "_doc_ids") {
    options.filter = parse_ids_filter(request);
  } else if (name == "_selector") {
    parse_selector_filter(request, options);
  } else if (name == "_design") {
    options.filter = DesignFilter{};
  } else if (name == "_view") {
    const std::string_view view = request.query("view").value_or("");
    if (view.empty()) throw bad_request("`view` filter parameter is not provided.");
    options.filter = ViewFilter{std::string(view)};
  } else if (name.starts_with('_')) {
    throw bad_request("unknown builtin filter name");
  } else if (!name.empty()) {
    options.filter = FunctionFilter{std::string(name), script_request(context)};
  }
}

ChangesStyle parse_style(std::string_view name) {
  if (name == "main_only") return ChangesStyle::main_only;
  if (name == "all_docs") return ChangesStyle::all_docs;
  throw bad_request("Supported `style` types: main_only, all_docs");
}

ChangesOptions parse_options(Context& context, const FeedOptions& feed) {
  const Request& request = context.request();
  ChangesOptions options{
      .since = feed.since,
      .limit = feed.limit,
      .direction = feed.direction,
      .style = parse_style(request.query("style").value_or("main_only")),
      .seq_interval = parse_integer(request.query("seq_interval").value_or("1")).value_or(0),
  };
  if (request.query("include_docs") == "true") {
    options.include_docs = {.conflicts = request.query("conflicts") == "true",
                            .attachments = request.query("attachments") == "true"};
  }
  parse_filter(context, options);
  return options;
}

// A filter may answer each user differently.
std::string changes_etag(const Database& database, const Request& request) {
  const DatabaseState state = database.store().state();
  Hasher hasher(DigestKind::md5);
  hasher.update(concat(sequence_text(database.store(), state.update_seq), ' ', state.purge_seq, ' ',
                       state.rules_version));
  return to_hex(hasher.update(database.user_context().text()).update(request.body()).finish());
}

Response get_changes(Context& context) {
  const Request& request = context.request();
  const Database& database = context.database();
  if (request.method() == Method::post) request.require_content_type();
  const FeedOptions feed = FeedOptions::parse(context);
  auto source = std::make_unique<ChangesFeed>(context, parse_options(context, feed));
  if (feed.kind != FeedKind::normal) return feed_response(request, feed, std::move(source));

  const std::string etag = changes_etag(database, request);
  if (request.has_etag(etag)) return Response::not_modified(etag);
  return feed_response(request, feed, std::move(source)).with_etag(etag);
}

}  // namespace

void add_changes_routes(Router& router) {
  router.add({Method::get, Method::post}, "/{db}/_changes", Runs::on_loop, get_changes);
}

}  // namespace coppice::http
