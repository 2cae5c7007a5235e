#include "http/routes/document_request.hpp"

#include "support/percent.hpp"

namespace coppice::http {
namespace {

std::string_view without_quotes(std::string_view etag) {
  if (etag.starts_with('"')) etag.remove_prefix(1);
  if (etag.ends_with('"')) etag.remove_suffix(1);
  return etag;
}

}  // namespace

bool is_set(const Request& request, std::string_view name) { return request.query(name) == "true"; }

ReadOptions read_options(const Request& request) {
  if (request.query_fields().empty()) return {};
  const bool meta = is_set(request, "meta");
  return {.revs = is_set(request, "revs"),
          .latest = is_set(request, "latest"),
          .attachments = is_set(request, "attachments"),
          .revs_info = meta || is_set(request, "revs_info"),
          .conflicts = meta || is_set(request, "conflicts"),
          .deleted_conflicts = meta || is_set(request, "deleted_conflicts"),
          .local_seq = is_set(request, "local_seq")};
}

RevId parse_rev(JsonView json) {
  if (!json.is_string()) throw bad_request("Invalid rev format");
  std::string scratch;
  return RevId::parse(json.string(scratch));
}

std::vector<RevId> parse_revs(JsonView json) {
  if (!json.is_array()) throw bad_request("Invalid list of revisions");
  std::vector<RevId> revs;
  for (const JsonView rev : json.elements()) revs.push_back(parse_rev(rev));
  return revs;
}

RevId requested_rev(const Request& request, const RevId& in_body) {
  RevId rev = in_body;
  const auto agree = [&](std::string_view text, const char* complaint) {
    RevId named = RevId::parse(text);
    if (!rev.empty() && rev != named) throw bad_request(complaint);
    rev = std::move(named);
  };
  if (const auto query = request.query("rev")) {
    agree(*query, "Document rev from request body and query string have different values");
  }
  if (const auto etag = request.header("If-Match")) {
    agree(without_quotes(*etag), "Document rev and etag have different values");
  }
  return rev;
}

std::string document_id(const Context& context) {
  const std::string_view id = context.param("docid");
  if (id == local_prefix) throw bad_request("Invalid _local document id.");
  check_document_id(id);
  return std::string(id);
}

void set_attachment(Document& document, Attachment attachment) {
  std::erase_if(document.attachments, [&](const Attachment& old) { return old.name == attachment.name; });
  document.attachments.insert(document.attachments.begin(), std::move(attachment));
}

std::string document_url(const Context& context, std::string_view id) {
  return context.absolute_url(concat('/', percent_encode(context.param("db")), '/', percent_encode(id)));
}

Response saved_reply(Status status, const WriteResult& result) {
  if (result.error) throw Error(*result.error);
  std::string text;
  JsonWriter(text)
      .begin_object()
      .field("ok", true)
      .field("id", result.id)
      .field("rev", result.rev)
      .end_object();
  return Response::json(status, std::move(text));
}

Response save(Context& context, Document document, WriteMode mode, SaveReply reply) {
  const Database& database = context.database();
  if (context.on_loop() && !database.is_quick_to_write(document, mode)) {
    return Response::on_pool([document = std::move(document), mode, reply](Context& pooled) mutable {
      return save(pooled, std::move(document), mode, reply);
    });
  }
  std::vector<Document> documents;
  documents.push_back(std::move(document));
  database.write_async(
      std::move(documents), mode,
      [finish = context.defer(), reply](std::vector<WriteResult> results, std::optional<Error> failure) {
        finish([reply, results = std::move(results), failure = std::move(failure)](Context& resumed) {
          if (failure) throw Error(*failure);
          return reply(resumed, results.front());
        });
      });
  return Response::deferred();
}

}  // namespace coppice::http
