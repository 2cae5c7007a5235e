#pragma once

#include <string>
#include <string_view>

#include "engine/document_store.hpp"

// The values of the documents store, as docs/storage.md lays them out. Decoders throw Error "corruption".
namespace coppice {

std::string encode_identity(const DatabaseIdentity& identity);
DatabaseIdentity decode_identity(std::string_view name, std::string_view bytes);

std::string encode_state(const DatabaseState& state);
DatabaseState decode_state(std::string_view bytes);

/// Sets `document` to the value under the document's id, and `change` to the one under its sequence. The
/// record's `access` is left for AccessIndexWriter to append.
void encode_record(std::string_view id, const DocumentRecord& record, std::string& document,
                   std::string& change);
DocumentRecord decode_record(std::string_view document);
DocumentHead decode_head(std::string_view id, std::string_view document);
Revision decode_winner(std::string_view document);
DocumentHead decode_change(Sequence sequence, std::string_view change);

/// Sets `bytes` to the body and the attachments' stubs.
void encode_body(const Document& document, std::string& bytes);
void decode_body(std::string_view bytes, Document& document);
std::vector<Attachment> decode_attachments(std::string_view body);

std::string encode_local(uint64_t counter, std::string_view body);
Document decode_local(std::string_view id, std::string_view bytes);

/// How many stored bodies name one content, and its size.
struct BlobUse {
  uint64_t count = 0;
  uint64_t size = 0;
  /// The bytes were left on a server.
  bool absent = false;
};
std::string encode_blob_use(const BlobUse& use);
BlobUse decode_blob_use(std::string_view bytes);

/// Smaller content costs less to send again than to look for.
inline constexpr uint64_t min_findable_attachment_bytes = 4096;
std::string encode_blob_holder(const Document& document);
BlobHolder decode_blob_holder(std::string_view bytes);

}  // namespace coppice
