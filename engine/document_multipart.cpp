#include "engine/document_multipart.hpp"

#include <algorithm>
#include <optional>

#include "support/error.hpp"
#include "support/gzip.hpp"
#include "support/json_writer.hpp"

namespace coppice {
namespace {

constexpr std::string_view json_type = "application/json";
constexpr std::string_view related_type = "multipart/related";

void collect_json(std::string& json, std::string_view bytes, const MultipartOptions& options) {
  if (json.size() + bytes.size() > options.max_json_size) {
    throw Error("document_too_large", concat("The JSON part is over ", options.max_json_size, " bytes."));
  }
  json += bytes;
}

std::string content_disposition(std::string_view file_name) {
  std::string value = "attachment; filename=\"";
  for (const char character : file_name) {
    if (character == '"' || character == '\\') value += '\\';
    value += character;
  }
  return value + '"';
}

/// One attachment's bytes on their way into Content.
class AttachmentUpload {
 public:
  AttachmentUpload(Attachment& attachment, const MultipartOptions& options)
      : attachment_(attachment), max_size_(options.max_attachment_size), content_(options.spool_folder) {
    // `store` applies the limit, under the attachment's name.
    if (attachment.follows_gzipped) inflater_.emplace(UINT64_MAX);
  }

  void append(std::string_view bytes) {
    if (!inflater_) return store(bytes);
    inflater_->feed(bytes, [this](std::string_view plain) { store(plain); });
  }

  void finish() {
    if (inflater_) inflater_->finish();
    // Parts are paired with attachments by position, so a wrong length may mean the wrong file. Senders give
    // either length for compressed bytes, which have a checksum of their own.
    if (!inflater_ && attachment_.length != 0 && attachment_.length != content_.size()) {
      throw bad_request(concat("Attachment ", attachment_.name, " has ", content_.size(),
                               " bytes, but its length is given as ", attachment_.length, '.'));
    }
    attachment_.length = content_.size();
    attachment_.content = content_.finish();
    attachment_.follows = attachment_.follows_gzipped = false;
  }

 private:
  void store(std::string_view plain) {
    if (content_.size() + plain.size() > max_size_) throw Error("attachment_too_large", attachment_.name);
    content_.append(plain);
  }

  Attachment& attachment_;
  uint64_t max_size_;
  ContentWriter content_;
  std::optional<GzipInflater> inflater_;
};

void append_related_parts(Payload& out, MultipartWriter& parts, const Document& document,
                          DocumentFormat format) {
  format.attachments = AttachmentForm::follows;
  parts.begin_part({{"Content-Type", json_type}});
  append_document(out, document, format);
  for (const Attachment& attachment : document.attachments) {
    if (!attachment.content) continue;
    parts.begin_part({{"Content-Disposition", content_disposition(attachment.name)},
                      {"Content-Type", attachment.content_type},
                      {"Content-Length", concat(attachment.content->size())}});
    out.append(attachment.content);
  }
  parts.finish();
}

}  // namespace

class DocumentMultipartParser::Parts : public MultipartParser::Handler {
 public:
  Parts(std::string_view content_type, MultipartOptions options)
      : options_(std::move(options)), parser_(content_type, *this) {}

  void feed(std::string_view bytes) { parser_.feed(bytes); }

  Document finish() {
    parser_.finish();
    if (!document_) throw bad_request("The multipart body has no document.");
    if (const Attachment* attachment = next_to_follow()) {
      throw bad_request(concat("Attachment ", attachment->name, " has no part in the multipart body."));
    }
    return std::move(*document_);
  }

 private:
  void begin_part(const PartHeaders& headers) override {
    if (!document_) return;
    Attachment* attachment = next_to_follow();
    if (!attachment) throw bad_request("The multipart body has more parts than attachments that follow.");
    if (equals_ignoring_case(headers["Content-Encoding"], "gzip")) attachment->follows_gzipped = true;
    upload_.emplace(*attachment, options_);
  }

  void part_data(std::string_view bytes) override {
    if (upload_) return upload_->append(bytes);
    collect_json(json_, bytes, options_);
  }

  void end_part() override {
    if (upload_) {
      upload_->finish();
      upload_.reset();
    } else {
      document_ = parse_document(Json::parse(std::exchange(json_, {})));
    }
  }

  Attachment* next_to_follow() {
    std::vector<Attachment>& attachments = document_->attachments;
    while (next_ < attachments.size() && !attachments[next_].follows) ++next_;
    return next_ < attachments.size() ? &attachments[next_] : nullptr;
  }

  MultipartOptions options_;
  MultipartParser parser_;
  std::string json_;
  std::optional<Document> document_;
  size_t next_ = 0;
  std::optional<AttachmentUpload> upload_;
};

DocumentMultipartParser::DocumentMultipartParser(std::string_view content_type, MultipartOptions options)
    : parts_(std::make_unique<Parts>(content_type, std::move(options))) {}
DocumentMultipartParser::~DocumentMultipartParser() = default;
DocumentMultipartParser::DocumentMultipartParser(DocumentMultipartParser&&) noexcept = default;
DocumentMultipartParser& DocumentMultipartParser::operator=(DocumentMultipartParser&&) noexcept = default;

void DocumentMultipartParser::feed(std::string_view bytes) { parts_->feed(bytes); }
Document DocumentMultipartParser::finish() { return parts_->finish(); }

class RevisionsMultipartParser::Parts : public MultipartParser::Handler {
 public:
  Parts(std::string_view content_type, MultipartOptions options, Visitor visitor)
      : options_(std::move(options)), visitor_(std::move(visitor)), parser_(content_type, *this) {}

  MultipartParser& parser() { return parser_; }

 private:
  void begin_part(const PartHeaders& headers) override {
    const std::string_view type = headers["Content-Type"];
    is_error_ = header_parameter(type, "error").has_value();
    if (has_media_type(type, related_type)) related_.emplace(type, options_);
  }

  void part_data(std::string_view bytes) override {
    if (related_) return related_->feed(bytes);
    collect_json(json_, bytes, options_);
  }

  void end_part() override {
    if (related_) {
      Document document = related_->finish();
      related_.reset();
      return visitor_.found(std::move(document));
    }
    const Json json = Json::parse(std::exchange(json_, {}));
    // Older servers do not mark a miss. Every document has an `_id`, so none is taken for one.
    if (!is_error_ && json["_id"].exists()) return visitor_.found(parse_document(json));
    if (!json["missing"].is_string())
      throw bad_request("A part is neither a document nor a missing revision.");
    visitor_.missing(RevId::parse(json["missing"].string()));
  }

  MultipartOptions options_;
  Visitor visitor_;
  MultipartParser parser_;
  bool is_error_ = false;
  std::string json_;
  std::optional<DocumentMultipartParser> related_;
};

RevisionsMultipartParser::RevisionsMultipartParser(std::string_view content_type, MultipartOptions options,
                                                   Visitor visitor)
    : parts_(std::make_unique<Parts>(content_type, std::move(options), std::move(visitor))) {}
RevisionsMultipartParser::~RevisionsMultipartParser() = default;
RevisionsMultipartParser::RevisionsMultipartParser(RevisionsMultipartParser&&) noexcept = default;
RevisionsMultipartParser& RevisionsMultipartParser::operator=(RevisionsMultipartParser&&) noexcept = default;

void RevisionsMultipartParser::feed(std::string_view bytes) { parts_->parser().feed(bytes); }
void RevisionsMultipartParser::finish() const { parts_->parser().finish(); }

bool has_attachment_content(const Document& document) {
  return std::any_of(document.attachments.begin(), document.attachments.end(),
                     [](const Attachment& attachment) { return attachment.content != nullptr; });
}

std::string append_document_multipart(Payload& out, const Document& document, DocumentFormat format) {
  MultipartWriter parts(out);
  append_related_parts(out, parts, document, format);
  return parts.content_type("related");
}

void RevisionsMultipartWriter::add(const Document& document, const DocumentFormat& format) {
  if (!has_attachment_content(document)) {
    parts_.begin_part({{"Content-Type", json_type}});
    return append_document(*out_, document, format);
  }
  MultipartWriter related(*out_);
  parts_.begin_part({{"Content-Type", related.content_type("related")}});
  append_related_parts(*out_, related, document, format);
}

void RevisionsMultipartWriter::add_error(JsonView error) {
  parts_.begin_part({{"Content-Type", R"(application/json; error="true")"}});
  out_->text() += error.text();
}

void RevisionsMultipartWriter::add_missing(const RevId& rev) { add_error(json_object({{"missing", rev}})); }

}  // namespace coppice
