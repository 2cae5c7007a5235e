// POST /{db}/{docid}: an HTML form that uploads files as attachments.
#include "database/folder.hpp"
#include "http/routes.hpp"
#include "http/routes/document_request.hpp"
#include "support/multipart.hpp"

namespace coppice::http {
namespace {

/// Each file is held until the form ends: in memory if it is small, and otherwise as a file.
constexpr size_t max_form_files = 1000;

std::string_view host_of(std::string_view url) {
  const size_t scheme_end = url.find("://");
  if (scheme_end == std::string_view::npos) return {};
  url.remove_prefix(scheme_end + 3);
  return url.substr(0, url.find_first_of("/?#"));
}

/// Any site can make a browser post a form here with the user's cookie, so only our own pages may.
void require_own_referer(const Context& context) {
  const auto referer = context.request().header("Referer");
  if (!referer) throw bad_request("Referer header required.");
  if (!equals_ignoring_case(host_of(*referer), host_of(context.absolute_url("/")))) {
    throw bad_request("Referer header must match host.");
  }
}

Response form_reply(Context& /*context*/, const WriteResult& result) {
  return saved_reply(Status::created, result).with_etag(result.rev.str());
}

/// The form has files named `_attachments`, and either the whole document as `_doc` or the `_rev` to add to.
class FormSink : public BodySink, private MultipartParser::Handler {
 public:
  FormSink(std::string_view content_type, Folder& folder)
      : parser_(content_type, *this),
        spool_folder_(folder.engine().spool_folder()),
        settings_(folder.settings()) {}

  void write(std::string_view bytes) override { parser_.feed(bytes); }

  Response finish(Context& context) override {
    parser_.finish();
    Document document = base_document(context);
    for (Attachment& file : files_) set_attachment(document, std::move(file));
    return save(context, std::move(document), WriteMode::edit, form_reply);
  }

 private:
  Document base_document(Context& context) const {
    const std::string id = document_id(context);
    if (!document_.empty()) {
      Document document = parse_document(Json::parse(document_));
      document.id = id;
      return document;
    }
    if (rev_.empty()) throw bad_request("The form needs a `_rev` or a `_doc` field.");
    return context.database().get(id, RevId::parse(rev_)).document;
  }

  void begin_part(const PartHeaders& headers) override {
    const std::string_view disposition = headers["Content-Disposition"];
    const std::optional<std::string> name = header_parameter(disposition, "name");
    field_ = name == "_doc" ? &document_ : name == "_rev" ? &rev_ : nullptr;
    if (field_) field_->clear();
    // A file input that was left empty is sent with no file name.
    const std::string file_name = header_parameter(disposition, "filename").value_or("");
    if (name != "_attachments" || file_name.empty()) return;
    if (files_.size() == max_form_files) throw Error("too_large", "The form has too many files.");
    Attachment& file = files_.emplace_back(Attachment{.name = file_name});
    if (const std::string_view type = headers["Content-Type"]; !type.empty()) file.content_type = type;
    file_.emplace(spool_folder_);
  }

  void part_data(std::string_view bytes) override {
    if (field_) {
      if (field_->size() + bytes.size() > settings_->max_document_size) throw Error("document_too_large", "");
      *field_ += bytes;
    } else if (file_) {
      if (file_->size() + bytes.size() > settings_->max_attachment_size) {
        throw Error("attachment_too_large", files_.back().name);
      }
      file_->append(bytes);
    }
  }

  void end_part() override {
    if (file_) files_.back().content = file_->finish();
    file_.reset();
  }

  MultipartParser parser_;
  std::string spool_folder_;
  std::shared_ptr<const Settings> settings_;

  std::string document_;
  std::string rev_;
  std::vector<Attachment> files_;
  /// Where the current part goes, if anywhere.
  std::string* field_ = nullptr;
  std::optional<ContentWriter> file_;
};

Response post_form(Context& context) {
  Folder& folder = context.database().folder();
  // A POST to a mistyped route ends up here, and is better told of its id than of forms.
  document_id(context);
  require_own_referer(context);
  context.request().require_content_type("multipart/form-data");
  return Response::upload(std::make_unique<FormSink>(*context.request().header("Content-Type"), folder));
}

}  // namespace

void add_document_form_routes(Router& router) { router.add_upload(Method::post, "/{db}/{docid}", post_form); }

}  // namespace coppice::http
