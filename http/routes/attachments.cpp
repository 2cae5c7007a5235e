// One attachment at a time, streamed in both directions.
#include <algorithm>

#include "database/attachments.hpp"
#include "database/folder.hpp"
#include "http/routes.hpp"
#include "http/routes/byte_ranges.hpp"
#include "http/routes/document_request.hpp"
#include "support/digest.hpp"
#include "support/encoding.hpp"
#include "support/percent.hpp"

namespace coppice::http {
namespace {

constexpr std::string_view digest_prefix = "md5-";

std::vector<Attachment>::iterator find_attachment(Document& document, std::string_view name) {
  const auto found = std::find_if(document.attachments.begin(), document.attachments.end(),
                                  [&](const Attachment& attachment) { return attachment.name == name; });
  if (found == document.attachments.end()) throw not_found("Document is missing attachment");
  return found;
}

RevId revision_to_read(const Request& request) {
  // A client that resumes a download puts the attachment's own ETag in If-Match, and base64 has no hyphen.
  if (request.header("If-Match").value_or("").find('-') != std::string_view::npos)
    return requested_rev(request);
  const auto rev = request.query("rev");
  return rev ? RevId::parse(*rev) : RevId();
}

void refuse_local_owner(const Context& context) {
  if (is_local_id(context.param("docid"))) throw bad_request("_local documents do not accept attachments.");
}

Response get_attachment(Context& context) {
  const Request& request = context.request();
  const Database& database = context.database();
  refuse_local_owner(context);
  // The bytes may have to be fetched first.
  if (context.on_loop() && !context.folder().attachment_origins().of(database.name()).empty())
    return Response::on_pool(get_attachment);
  const std::string_view name = context.param("name");
  ReadResult found = database.get(context.param("docid"), revision_to_read(request),
                                  {.attachments = true, .only_attachment = name});
  const Attachment& attachment = *find_attachment(found.document, name);
  const std::string_view md5 = std::string_view(attachment.digest).substr(digest_prefix.size());
  if (request.has_etag(md5)) return Response::not_modified(md5);

  Response response = ranged_reply(request, attachment.content, attachment.content_type, md5);
  response.set_etag(md5);
  response.add_header("Accept-Ranges", "bytes");
  if (response.status() == Status::ok) response.add_header("Content-MD5", md5);
  // Any member can upload a page, and a browser must not run it with the cookie of whoever opens it.
  response.add_header("Content-Security-Policy", "sandbox");
  response.add_header("X-Content-Type-Options", "nosniff");
  return response;
}

std::string attachment_owner_id(const Context& context) {
  refuse_local_owner(context);
  return document_id(context);
}

/// Nothing if there is no such revision.
std::optional<Document> find_revision(const Database& database, std::string_view id, const RevId& rev) {
  try {
    return database.get(id, rev).document;
  } catch (const Error& error) {
    if (error.name() != "not_found") throw;
    return std::nullopt;
  }
}

Response missing_revision() { return Response::error(Status::conflict, not_found("missing_rev")); }

Response attached_reply(Context& context, const WriteResult& result) {
  return saved_reply(Status::created, result)
      .with_header("Location",
                   concat(document_url(context, result.id), '/', percent_encode(context.param("name"))));
}

class AttachmentSink : public BodySink {
 public:
  AttachmentSink(const Context& context, Document document)
      : document_(std::move(document)),
        name_(context.param("name")),
        max_size_(context.folder().settings()->max_attachment_size),
        claimed_md5_(context.request().header("Content-MD5")),
        content_(context.folder().engine().spool_folder()) {
    if (!context.request().header("Content-Encoding")) {
      check_size(parse_integer(context.request().header("Content-Length").value_or("")).value_or(0));
    } else if (context.request().header("Content-Encoding") != "identity") {
      // The header describes the compressed bytes, which gzip's own checksum has covered.
      claimed_md5_.reset();
    }
  }

  void write(std::string_view bytes) override {
    check_size(content_.size() + bytes.size());
    if (claimed_md5_) md5_.update(bytes);
    content_.append(bytes);
  }

  Response finish(Context& context) override {
    if (claimed_md5_ && *claimed_md5_ != to_base64(md5_.finish())) {
      throw Error("content_md5_mismatch", "Possible message corruption.");
    }
    Attachment attachment{.name = name_, .content = content_.finish()};
    if (const auto type = context.request().header("Content-Type")) attachment.content_type = *type;
    set_attachment(document_, std::move(attachment));
    return save(context, std::move(document_), WriteMode::edit, attached_reply);
  }

 private:
  void check_size(uint64_t size) const {
    if (size > max_size_) throw Error("attachment_too_large", name_);
  }

  Document document_;
  std::string name_;
  uint64_t max_size_;
  std::optional<std::string_view> claimed_md5_;
  Hasher md5_{DigestKind::md5};
  ContentWriter content_;
};

Response put_attachment(Context& context) {
  const Database& database = context.database();
  std::optional<Document> document = Document{.id = attachment_owner_id(context)};
  check_attachment_name(context.param("name"));
  if (const RevId rev = requested_rev(context.request()); !rev.empty()) {
    document = find_revision(database, document->id, rev);
    if (!document) return missing_revision();
  }
  return Response::upload(std::make_unique<AttachmentSink>(context, std::move(*document)));
}

Response detached_reply(Context& /*context*/, const WriteResult& result) {
  return saved_reply(Status::ok, result);
}

Response delete_attachment(Context& context) {
  const Database& database = context.database();
  const std::string id = attachment_owner_id(context);
  const RevId rev = requested_rev(context.request());
  if (rev.empty()) {
    // What does not exist is "not_found" rather than a conflict.
    Document winner = database.get(id).document;
    find_attachment(winner, context.param("name"));
    throw update_conflict();
  }
  std::optional<Document> document = find_revision(database, id, rev);
  if (!document) return missing_revision();
  document->attachments.erase(find_attachment(*document, context.param("name")));
  return save(context, std::move(*document), WriteMode::edit, detached_reply);
}

}  // namespace

void add_attachment_routes(Router& router) {
  router.add(Method::get, "/{db}/{docid}/{name...}", Runs::on_loop, get_attachment);
  router.add_upload(Method::put, "/{db}/{docid}/{name...}", put_attachment);
  router.add(Method::delete_, "/{db}/{docid}/{name...}", Runs::on_loop, delete_attachment);
}

}  // namespace coppice::http
