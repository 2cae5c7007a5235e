#pragma once

#include <string>
#include <string_view>

#include "engine/document.hpp"
#include "support/json.hpp"
#include "support/payload.hpp"

// CouchDB's JSON form of a document.
namespace coppice {

/// Splits the `_` fields from the body. The id is empty if there is none. `_revisions` overrides `_rev`,
/// and fields that reads add, such as `_conflicts`, are dropped. Throws Error "bad_request",
/// "illegal_docid" or "doc_validation".
Document parse_document(JsonView json);

/// What is written for attachments that have content. The others are always stubs.
enum class AttachmentForm {
  stub,
  base64,
  /// The caller sends the bytes as further parts of a multipart message.
  follows,
};

struct DocumentFormat {
  /// Write `revs` as `_revisions`.
  bool revisions = false;
  AttachmentForm attachments = AttachmentForm::stub;
  /// More members, without braces, such as `"_conflicts":["2-b"]`.
  std::string_view extra_members;
};

/// Large attachments are read only as the payload is.
void append_document(Payload& out, const Document& document, const DocumentFormat& format = {});
void append_document(std::string& out, const Document& document, const DocumentFormat& format = {});

Json document_json(const Document& document, const DocumentFormat& format = {});

}  // namespace coppice
