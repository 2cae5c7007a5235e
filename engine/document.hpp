#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/rev_id.hpp"
#include "support/content.hpp"

namespace coppice {

inline constexpr std::string_view design_prefix = "_design/";
inline constexpr std::string_view local_prefix = "_local/";

inline bool is_design_id(std::string_view id) { return id.starts_with(design_prefix); }
inline bool is_local_id(std::string_view id) { return id.starts_with(local_prefix); }

/// Throws Error "illegal_docid" for an id that is empty, not UTF-8, or in the reserved `_` space.
void check_document_id(std::string_view id);

/// Throws Error "bad_request" for a name that is not UTF-8 or is in the reserved `_` space.
void check_attachment_name(std::string_view name);

/// Whether an attachment that is being written names its bytes by `blob`, and on whose word.
enum class AttachmentClaim : uint8_t {
  none,
  /// A peer's. Content must match it, and without content the write fails as "missing_stub".
  unchecked,
  /// The database holds the bytes, and the writer may read them.
  held,
  /// They may stay on a server until somebody opens them.
  elsewhere,
};

struct Attachment {
  std::string name;
  std::string content_type = "application/octet-stream";
  uint64_t length = 0;
  /// "md5-" and base64. Writing recomputes it, so a peer's claim is never trusted.
  std::string digest;
  /// The generation that brought these bytes. A replicated write keeps it; an edit sets it.
  std::optional<uint64_t> revpos;
  /// The plain bytes. Null makes this a stub: on a write, "as in the ancestor being extended"; on a read,
  /// not opened yet (see DocumentReader::open_attachment).
  ContentPtr content;
  /// Storage's own name for the bytes: their SHA-256. Set by reads; ignored by writes that make no claim.
  std::string blob;
  AttachmentClaim claim = AttachmentClaim::none;

  /// Only between parsing a multipart message's JSON and reaching this attachment's part.
  bool follows = false;
  /// Likewise: that part is compressed, and must be inflated into `content`.
  bool follows_gzipped = false;
};

/// One revision of a document.
struct Document {
  std::string id;
  /// Newest first. From a read: the revision, and its ancestors if they were asked for. For an edit: the
  /// parent, or empty to create. For a replicated write: the revision and its ancestors.
  std::vector<RevId> revs;
  bool deleted = false;
  /// A normal-form JSON object without the `_id`, `_rev`, `_deleted`, `_attachments` and like fields.
  std::string body = "{}";
  std::vector<Attachment> attachments;
  /// Goes into an edit's id and is not stored, so that two equal edits can count as two.
  uint64_t salt = 0;

  RevId rev() const { return revs.empty() ? RevId() : revs.front(); }
};

}  // namespace coppice
