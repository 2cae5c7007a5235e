#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "engine/document_json.hpp"
#include "support/multipart.hpp"

// Documents whose attachments travel as bytes rather than base64. One document is multipart/related: its
// JSON, then a part for each attachment marked `follows`. The answer to `open_revs` is multipart/mixed, with
// a part for each revision.
namespace coppice {

struct MultipartOptions {
  /// Where large attachments go as they arrive: see ContentWriter.
  std::string spool_folder;
  /// The JSON part is held in memory. Past this, Error "document_too_large".
  uint64_t max_json_size = uint64_t{64} << 20;
  /// Each attachment, after inflating. Past this, Error "attachment_too_large".
  uint64_t max_attachment_size = uint64_t{4} << 30;
};

/// Reads one multipart/related document from pieces of any size. It may write files, so keep it off network
/// threads. Throws Error "bad_request", and what parse_document throws.
class DocumentMultipartParser {
 public:
  DocumentMultipartParser(std::string_view content_type, MultipartOptions options);
  ~DocumentMultipartParser();
  DocumentMultipartParser(DocumentMultipartParser&&) noexcept;
  DocumentMultipartParser& operator=(DocumentMultipartParser&&) noexcept;

  void feed(std::string_view bytes);
  /// Every attachment that followed now has its plain content.
  Document finish();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

/// Reads the multipart/mixed answer to `open_revs` in the same way.
class RevisionsMultipartParser {
 public:
  struct Visitor {
    std::function<void(Document)> found;
    std::function<void(RevId)> missing;
  };

  /// The visitor is called from `feed`, as each revision is complete.
  RevisionsMultipartParser(std::string_view content_type, MultipartOptions options, Visitor visitor);
  ~RevisionsMultipartParser();
  RevisionsMultipartParser(RevisionsMultipartParser&&) noexcept;
  RevisionsMultipartParser& operator=(RevisionsMultipartParser&&) noexcept;

  void feed(std::string_view bytes);
  /// Throws if the answer was cut short.
  void finish() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

/// Whether any attachment is more than a stub, so that multipart is worth using.
bool has_attachment_content(const Document& document);

/// Appends a multipart/related body and returns its Content-Type. `format.attachments` is ignored.
std::string append_document_multipart(Payload& out, const Document& document, DocumentFormat format = {});

/// Appends the multipart/mixed answer to `open_revs` or `_bulk_get`. The payload may be read in between.
class RevisionsMultipartWriter {
 public:
  explicit RevisionsMultipartWriter(Payload& out) : out_(&out), parts_(out) {}

  std::string content_type() const { return parts_.content_type("mixed"); }
  void add(const Document& document, const DocumentFormat& format = {});
  /// A part marked as an error, such as `{"missing":"9-q"}`.
  void add_error(JsonView error);
  void add_missing(const RevId& rev);
  void finish() { parts_.finish(); }

 private:
  Payload* out_;
  MultipartWriter parts_;
};

}  // namespace coppice
