// POST /{db}/_bulk_get, by which replicators fetch revisions. The reply is made a batch at a time.
#include <algorithm>

#include "database/partition.hpp"
#include "engine/document_multipart.hpp"
#include "http/routes.hpp"
#include "http/routes/document_request.hpp"

namespace coppice::http {
namespace {

/// A batch is this many entries, or fewer where documents are large.
constexpr size_t max_batch_entries = 512;
/// Far above the megabyte that a batch aims at, so it only cuts short one of unusually large documents.
constexpr uint64_t max_batch_bytes = uint64_t{4} << 20;
constexpr size_t multipart_chunk_bytes = size_t{256} << 10;

Json error_json(JsonView id, JsonView rev, const Error& error) {
  return json_object({{"id", id}, {"rev", rev}, {"error", error.name()}, {"reason", error.reason()}});
}

Json missing_json(const Document& asked) {
  // CouchDB's word for an entry that named no revision.
  const std::string rev = asked.revs.empty() ? "undefined" : asked.rev().str();
  return error_json(to_json(asked.id), to_json(rev), not_found("missing"));
}

/// Reads one entry of `docs`. A bad one fails alone: this returns the error object to give in its place.
std::optional<Json> parse_entry(const Database& database, JsonView entry, RevisionRequest& request) {
  JsonView id;
  JsonView rev;
  JsonView atts_since;
  for (const JsonMember& member : entry.members()) {
    if (member.raw_name() == "id") id = member.value;
    if (member.raw_name() == "rev") rev = member.value;
    if (member.raw_name() == "atts_since") atts_since = member.value;
  }
  // The error names the value at fault as its `rev`.
  JsonView suspect;
  try {
    if (!entry.is_object() || entry.members().empty()) throw bad_request("document must be a JSON object");
    if (!id.exists()) throw bad_request("document id missed");
    if (!id.is_string()) throw Error("illegal_docid", "Document id must be a string");
    request.id = id.string();
    check_document_id(request.id);
    if (database.is_partitioned()) check_partitioned_id(request.id);
    request.which = rev.exists() ? RevisionRequest::Which::listed : RevisionRequest::Which::all_leaves;
    if (rev.exists()) request.revs = {parse_rev(suspect = rev)};
    suspect = atts_since;
    if (atts_since.exists() && !atts_since.is_array())
      throw bad_request("att_since value must be array of revs.");
    for (const JsonView held : atts_since.elements()) request.atts_since.push_back(parse_rev(suspect = held));
    return std::nullopt;
  } catch (const Error& error) {
    return error_json(id, suspect, error);
  }
}

/// Walks through the entries. Each form of the reply says how to write their results.
class BulkGetStream : public BodyStream {
 public:
  BulkGetStream(Database database, Json body, const ReadOptions& options)
      : database_(std::move(database)),
        options_(options),
        body_(std::move(body)),
        next_(body_["docs"].elements().begin()),
        batch_entries_(std::min(max_batch_entries, database_.store().read().batch_size())) {}

 protected:
  virtual void write_results(Payload& out, std::span<const ReadResult> results) = 0;
  virtual void write_bad_entry(Payload& out, JsonView error) = 0;

  const ReadOptions& options() const { return options_; }
  bool at_end() const { return requests_.empty() && !bad_entry_ && !has_unparsed(); }

  void write_batch(Payload& out) {
    while (!bad_entry_ && requests_.size() < batch_entries_ && has_unparsed()) {
      RevisionRequest request;
      bad_entry_ = parse_entry(database_, *next_, request);
      ++next_;
      if (!bad_entry_) requests_.push_back(std::move(request));
    }
    ptrdiff_t answered = 0;
    database_.read(requests_, options_, [&](size_t /*index*/, std::span<ReadResult> results) {
      write_results(out, results);
      ++answered;
      return out.size() < max_batch_bytes;
    });
    requests_.erase(requests_.begin(), requests_.begin() + answered);
    if (requests_.empty() && bad_entry_) {
      write_bad_entry(out, *bad_entry_);
      bad_entry_.reset();
    }
  }

 private:
  bool has_unparsed() const { return next_ != JsonItems<JsonView>::End{}; }

  Database database_;
  ReadOptions options_;
  Json body_;
  JsonItems<JsonView>::Iterator next_;
  size_t batch_entries_;
  /// Parsed but not answered: these, and then the bad entry that ended the batch, if one did.
  std::vector<RevisionRequest> requests_;
  std::optional<Json> bad_entry_;
};

class JsonBulkGet : public BulkGetStream {
 public:
  using BulkGetStream::BulkGetStream;

  Next pull(Payload& out) override {
    if (!std::exchange(started_, true)) out.text() += R"({"results":[)";
    write_batch(out);
    if (!at_end()) return Next::more();
    out.text() += "]}\n";
    return Next::done();
  }

 private:
  template <class Id>
  JsonWriter begin_result(Payload& out, const Id& id) {
    if (std::exchange(has_results_, true)) out.text() += ',';
    JsonWriter writer(out.text());
    writer.begin_object().field("id", id).key("docs").begin_array();
    return writer;
  }

  void write_results(Payload& out, std::span<const ReadResult> results) override {
    JsonWriter writer = begin_result(out, results.front().document.id);
    for (const ReadResult& result : results) {
      writer.begin_object();
      if (result.missing) {
        writer.field("error", missing_json(result.document));
      } else {
        writer.key("ok").next_value();
        append_document(out, result.document, result.format(options()));
      }
      writer.end_object();
    }
    writer.end_array().end_object();
  }

  void write_bad_entry(Payload& out, JsonView error) override {
    begin_result(out, error["id"]).begin_object().field("error", error).end_object().end_array().end_object();
  }

  bool started_ = false;
  bool has_results_ = false;
};

class MultipartBulkGet : public BulkGetStream {
 public:
  using BulkGetStream::BulkGetStream;

  std::string content_type(std::string_view media_type) const {
    const std::string mixed = writer_.content_type();
    return concat(media_type, mixed.substr(mixed.find(';')));
  }

  Next pull(Payload& out) override {
    if (parts_.size() == 0 && !at_end()) {
      write_batch(parts_);
      if (at_end()) writer_.finish();
    }
    parts_.read(out.text(), multipart_chunk_bytes);
    return parts_.size() == 0 && at_end() ? Next::done() : Next::more();
  }

 private:
  void write_results(Payload& /*out*/, std::span<const ReadResult> results) override {
    for (const ReadResult& result : results) {
      result.missing ? writer_.add_error(missing_json(result.document))
                     : writer_.add(result.document, result.format(options()));
    }
  }

  void write_bad_entry(Payload& /*out*/, JsonView error) override { writer_.add_error(error); }

  Payload parts_;
  RevisionsMultipartWriter writer_{parts_};
};

Response bulk_get(Context& context) {
  const Request& request = context.request();
  const Database& database = context.database();
  request.require_content_type();
  Json body = request.json_object();
  if (!body["docs"].is_array()) throw bad_request("Missing JSON list of 'docs'.");
  ReadOptions options = read_options(request);

  for (const std::string_view media_type : {"multipart/mixed", "multipart/related"}) {
    if (!request.asks_for(media_type) || request.accepts("application/json")) continue;
    options.attachments = true;
    auto stream = std::make_unique<MultipartBulkGet>(database, std::move(body), options);
    const std::string content_type = stream->content_type(media_type);
    return Response::stream(Status::ok, content_type, std::move(stream));
  }
  return Response::json_stream(Status::ok, std::make_unique<JsonBulkGet>(database, std::move(body), options));
}

}  // namespace

void add_bulk_get_routes(Router& router) {
  router.add(Method::post, "/{db}/_bulk_get", Runs::on_pool, bulk_get);
}

}  // namespace coppice::http
