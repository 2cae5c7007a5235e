// One document at a time: ordinary, design and local ones alike.
#include "database/folder.hpp"
#include "engine/document_multipart.hpp"
#include "http/routes.hpp"
#include "http/routes/clients.hpp"
#include "http/routes/document_request.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/percent.hpp"

namespace coppice::http {
namespace {

using Which = RevisionRequest::Which;

/// Takes `atts_since` from the query. Even an empty list asks for attachments.
RevisionRequest revision_request(const Context& context, ReadOptions& options) {
  RevisionRequest wanted{.id = std::string(context.param("docid"))};
  if (const auto held = context.request().query("atts_since")) {
    wanted.atts_since = parse_revs(Json::parse(*held));
    options.attachments = true;
  }
  return wanted;
}

/// Empty if the reply may change while the revision stays the same.
std::string etag_of(const ReadResult& found) {
  const Document& document = found.document;
  if (!found.annotations.empty()) return {};
  if (!is_local_id(document.id)) return document.rev().str();
  // A local document may be overwritten under the same revision.
  return to_hex(Hasher(DigestKind::md5).update(document.rev().str()).update(document.body).finish());
}

Response document_reply(const Request& request, const ReadResult& found, const ReadOptions& options) {
  Payload body;
  if (options.attachments && !found.document.attachments.empty() && request.accepts("multipart/related")) {
    const std::string type = append_document_multipart(body, found.document, found.format(options));
    return Response::bytes(Status::ok, type, std::move(body));
  }
  append_document(body, found.document, found.format(options));
  return Response::json(Status::ok, std::move(body));
}

Response get_one_revision(Context& context) {
  const Request& request = context.request();
  const Database& database = context.database();
  ReadOptions options = read_options(request);
  RevisionRequest wanted = revision_request(context, options);
  if (const auto rev = request.query("rev")) {
    const RevId named = RevId::parse(*rev);
    // On this route `latest` means the winner, whichever revision is named.
    if (!options.latest) {
      wanted.which = Which::listed;
      wanted.revs = {named};
    }
  }
  if (options.attachments && context.on_loop()) return Response::on_pool(get_one_revision);

  const ReadResult found = database.get(wanted, options);
  note_if_local(context, SyncClients::Use::read, found.document);
  const std::string etag = etag_of(found);
  if (etag.empty()) return document_reply(request, found, options);
  if (request.has_etag(etag)) return Response::not_modified(etag);
  return document_reply(request, found, options).with_etag(etag);
}

Response revisions_as_multipart(std::span<const ReadResult> results, const ReadOptions& options) {
  Payload body;
  RevisionsMultipartWriter writer(body);
  for (const ReadResult& result : results) {
    result.missing ? writer.add_missing(result.document.rev())
                   : writer.add(result.document, result.format(options));
  }
  writer.finish();
  return Response::bytes(Status::ok, writer.content_type(), std::move(body));
}

Response revisions_as_json(std::span<const ReadResult> results, const ReadOptions& options) {
  Payload body;
  JsonWriter writer(body.text());
  writer.begin_array();
  for (const ReadResult& result : results) {
    writer.begin_object();
    if (result.missing) {
      writer.field("missing", result.document.rev());
    } else {
      writer.key("ok").next_value();
      append_document(body, result.document, result.format(options));
    }
    writer.end_object();
  }
  writer.end_array();
  return Response::json(Status::ok, std::move(body));
}

Response get_open_revisions(Context& context) {
  const Request& request = context.request();
  const Database& database = context.database();
  ReadOptions options = read_options(request);
  RevisionRequest wanted = revision_request(context, options);
  const std::string_view listed = *request.query("open_revs");
  wanted.which = listed == "all" ? Which::all_leaves : Which::listed;
  if (wanted.which == Which::listed) {
    wanted.revs = parse_revs(Json::parse(listed));
    if (wanted.revs.empty()) return get_one_revision(context);
  }
  const bool as_multipart = request.accepts("multipart/mixed");
  options.attachments = options.attachments || as_multipart;

  Response response;
  database.read({&wanted, 1}, options, [&](size_t /*index*/, std::span<ReadResult> results) {
    if (wanted.which == Which::all_leaves && results.front().missing) throw not_found("missing");
    response = as_multipart ? revisions_as_multipart(results, options) : revisions_as_json(results, options);
    return false;
  });
  return response;
}

Response get_document(Context& context) {
  return context.request().query("open_revs") ? Response::on_pool(get_open_revisions)
                                              : get_one_revision(context);
}

Response posted_reply(Context& context, const WriteResult& result) {
  return saved_reply(Status::created, result).with_header("Location", document_url(context, result.id));
}

Response created_reply(Context& context, const WriteResult& result) {
  return posted_reply(context, result).with_etag(result.rev.str());
}

Response put_tombstone_reply(Context& context, const WriteResult& result) {
  return saved_reply(Status::ok, result)
      .with_header("Location", document_url(context, result.id))
      .with_etag(result.rev.str());
}

Response deleted_reply(Context& /*context*/, const WriteResult& result) {
  return saved_reply(Status::ok, result).with_etag(result.rev.str());
}

/// `batch=ok` is as durable as any write. Its clients expect not to hear of conflicts.
Response batched_reply(Context& /*context*/, const WriteResult& result) {
  if (result.error && result.error->name() != "conflict") throw Error(*result.error);
  return Response::json(Status::accepted, {{"ok", true}, {"id", result.id}});
}

bool is_batched(const Request& request) { return request.query("batch") == "ok"; }

/// The path's id overrides the body's.
Response put_parsed(Context& context, Document document) {
  const Request& request = context.request();
  document.id = document_id(context);
  const RevId rev = requested_rev(request, document.rev());
  if (document.revs.empty() && !rev.empty()) document.revs = {rev};
  const WriteMode mode = request.query("new_edits") == "false" ? WriteMode::replicate : WriteMode::edit;
  const SaveReply reply = is_batched(request) ? batched_reply
                          : document.deleted  ? put_tombstone_reply
                                              : created_reply;
  note_if_local(context, SyncClients::Use::saved, document);
  return save(context, std::move(document), mode, reply);
}

Response put_document(Context& context) {
  context.database();
  return put_parsed(context, parse_document(context.request().json()));
}

Response post_document(Context& context) {
  const Request& request = context.request();
  context.database();
  request.require_content_type();
  return save(context, parse_document(request.json()), WriteMode::edit,
              is_batched(request) ? batched_reply : posted_reply);
}

class MultipartDocumentSink : public BodySink {
 public:
  MultipartDocumentSink(std::string_view content_type, MultipartOptions options)
      : parser_(content_type, std::move(options)) {}

  void write(std::string_view bytes) override { parser_.feed(bytes); }
  Response finish(Context& context) override { return put_parsed(context, parser_.finish()); }

 private:
  DocumentMultipartParser parser_;
};

bool is_multipart(const Request& request) { return request.has_content_type("multipart/related"); }

Response put_multipart_document(Context& context) {
  Folder& folder = context.database().folder();
  MultipartOptions options{.spool_folder = folder.engine().spool_folder(),
                           .max_attachment_size = folder.settings()->max_attachment_size};
  return Response::upload(
      std::make_unique<MultipartDocumentSink>(*context.request().header("Content-Type"), std::move(options)));
}

Response delete_document(Context& context) {
  // Deleting what is not there is "not_found", rather than a tombstone.
  Document tombstone{.id = context.database().get(context.param("docid")).document.id, .deleted = true};
  if (const RevId rev = requested_rev(context.request()); !rev.empty()) tombstone.revs = {rev};
  return save(context, std::move(tombstone), WriteMode::edit, deleted_reply);
}

/// The Destination header is an escaped id, and then maybe `?rev=` and the revision to replace.
void aim_at_destination(const Request& request, Document& document) {
  const auto destination = request.header("Destination");
  if (!destination) throw bad_request("Destination header is mandatory for COPY.");
  if (destination->starts_with("http://") || destination->starts_with("https://")) {
    throw bad_request("Destination URL must be relative.");
  }
  const size_t query = destination->find('?');
  document.id = percent_decode(destination->substr(0, query));
  check_document_id(document.id);
  if (query == std::string_view::npos) return;
  const std::string_view field = destination->substr(query + 1);
  document.revs = {RevId::parse(percent_decode(field.substr(field.find('=') + 1)))};
}

Response copy_document(Context& context) {
  const Database& database = context.database();
  Document copy;
  aim_at_destination(context.request(), copy);
  Document source =
      database.get(context.param("docid"), requested_rev(context.request()), {.attachments = true}).document;
  copy.deleted = source.deleted;
  copy.body = std::move(source.body);
  copy.attachments = std::move(source.attachments);
  return save(context, std::move(copy), WriteMode::edit, created_reply);
}

Response refuse_nameless_local(Context& context) {
  context.database();
  throw bad_request("Invalid _local document id.");
}

}  // namespace

void add_document_routes(Router& router) {
  router.add_any("/{db}/_local", Runs::on_loop, refuse_nameless_local);
  router.add(Method::post, "/{db}", Runs::on_loop, post_document);
  router.add(Method::get, "/{db}/{docid}", Runs::on_loop, get_document);
  router.add(Method::put, "/{db}/{docid}", Runs::on_loop, put_document);
  router.add_upload(Method::put, "/{db}/{docid}", put_multipart_document, is_multipart);
  router.add(Method::delete_, "/{db}/{docid}", Runs::on_loop, delete_document);
  router.add(Method::copy, "/{db}/{docid}", Runs::on_pool, copy_document);
}

}  // namespace coppice::http
