// Writing many documents at once, and asking beforehand which are needed.
#include "engine/write_limits.hpp"
#include "http/routes.hpp"
#include "http/routes/document_request.hpp"
#include "support/json_list.hpp"

namespace coppice::http {
namespace {

struct BulkWrite {
  std::vector<Document> documents;
  WriteMode mode = WriteMode::edit;
  bool all_or_nothing = false;
};

BulkWrite parse_bulk_write(const Request& request) {
  request.require_content_type();
  BulkWrite write;
  WriteTally tally;
  const auto restart = [&] { write.documents.clear(); };
  const auto take = [&](JsonView document) {
    tally.add(write.documents.emplace_back(parse_document(document)));
  };
  const Json body = parse_json_list(request.required_body(), {"docs", restart, take});
  if (!body.view().is_object()) throw bad_request("Request body must be a JSON object");
  JsonView docs;
  for (const JsonMember& member : body.view().members()) {
    if (member.raw_name() == "docs") {
      docs = member.value;
    } else if (member.raw_name() == "new_edits") {
      if (!member.value.is_boolean()) throw bad_request("`new_edits` parameter must be a boolean.");
      if (member.value.is_false()) write.mode = WriteMode::replicate;
    } else if (member.raw_name() == "all_or_nothing") {
      write.all_or_nothing = member.value.is_true();
    }
  }
  if (!docs.exists()) throw bad_request("POST body must include `docs` parameter.");
  if (!docs.is_array()) throw bad_request("`docs` parameter must be an array.");
  return write;
}

/// A replicated write lists only its failures, and names their revisions.
std::string results_json(std::span<const WriteResult> results, WriteMode mode) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_array();
  for (const WriteResult& result : results) {
    if (result.error) {
      writer.begin_object().field("id", result.id);
      if (mode == WriteMode::replicate) writer.field("rev", result.rev);
      writer.field("error", result.error->name()).field("reason", result.error->reason()).end_object();
    } else if (mode == WriteMode::edit) {
      writer.begin_object().field("ok", true).field("id", result.id).field("rev", result.rev).end_object();
    }
  }
  writer.end_array();
  return text;
}

Response refuse_all_or_nothing(std::span<const Document> documents) {
  std::vector<WriteResult> results;
  for (const Document& document : documents) {
    results.push_back(
        {.id = document.id, .error = Error("not_implemented", "all_or_nothing is not supported")});
  }
  return Response::json(Status::expectation_failed, results_json(results, WriteMode::edit));
}

Response bulk_docs(Context& context) {
  const Database& database = context.database();
  BulkWrite write = parse_bulk_write(context.request());
  if (write.all_or_nothing) return refuse_all_or_nothing(write.documents);
  return Response::json(Status::created,
                        results_json(database.write(std::move(write.documents), write.mode), write.mode));
}

std::vector<MissingRevisions> find_missing_revisions(Context& context) {
  const Database& database = context.database();
  const auto offered = read_revs_by_id<DocumentRevisions>(context.request());
  return database.revs_diff(offered);
}

Response revs_diff(Context& context) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object();
  for (const MissingRevisions& lack : find_missing_revisions(context)) {
    writer.key(lack.id).begin_object().field("missing", lack.missing);
    if (!lack.possible_ancestors.empty()) writer.field("possible_ancestors", lack.possible_ancestors);
    writer.end_object();
  }
  writer.end_object();
  return Response::json(Status::ok, std::move(text));
}

Response missing_revs(Context& context) {
  std::string text;
  JsonWriter writer(text);
  writer.begin_object().key("missing_revs").begin_object();
  for (const MissingRevisions& lack : find_missing_revisions(context)) writer.field(lack.id, lack.missing);
  writer.end_object().end_object();
  return Response::json(Status::ok, std::move(text));
}

}  // namespace

void add_bulk_docs_routes(Router& router) {
  router.add(Method::post, "/{db}/_bulk_docs", Runs::on_pool, bulk_docs);
  router.add(Method::post, "/{db}/_revs_diff", Runs::on_pool, revs_diff);
  router.add(Method::post, "/{db}/_missing_revs", Runs::on_pool, missing_revs);
}

}  // namespace coppice::http
