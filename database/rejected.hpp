#pragma once

#include <optional>
#include <string>
#include <vector>

#include "database/database.hpp"
#include "engine/document_json.hpp"

// Other replicators report a refused revision once, or not at all, and never send it again. So a database
// keeps the replicated revisions that it refused its members, for an admin to read and replay.
namespace coppice {

/// For each user, and for all anonymous ones together. Past either, the oldest go.
inline constexpr size_t max_rejected_revisions = 1000;
inline constexpr uint64_t max_rejected_bytes = uint64_t{64} << 20;
/// As JSON, with its attachments in base64. A larger one is not kept, since each is held in memory whole.
inline constexpr uint64_t max_rejected_revision_bytes = uint64_t{16} << 20;

struct Rejection {
  const Document& document;
  const Error& error;
};

/// For the write path. It leaves out what admins sent, and what the database holds already.
void keep_rejected(const Database& database, std::span<const Rejection> rejections);

/// For a salvage: copies those that are whole.
void copy_rejected(const DocumentReader& from, DocumentStore& to);

/// Which of them a request is about: those that fit every member that is set.
struct RejectedQuery {
  /// Empty for the anonymous.
  std::optional<std::string> user;
  std::optional<std::string> id;
  std::optional<std::vector<std::string>> keys;
  /// The `next` of the last page.
  std::string after;
};

struct RejectedPage {
  size_t limit = 100;
  bool include_docs = false;
};

// These are for the database's admins, and give the JSON of `/db/_rejected`.

/// By user, then oldest first. Those that the database has taken since are dropped as it meets them.
Json list_rejected(const Database& database, const RejectedQuery& query, const RejectedPage& page);
/// Throws Error "not_found".
Json read_rejected(const Database& database, std::string_view key, AttachmentForm attachments);
/// Writes up to a page of them again, and drops those that are taken. `request` has the members of a
/// RejectedQuery, and `as` and `validate`.
Json replay_rejected(const Database& database, JsonView request);
/// Returns how many there were.
uint64_t discard_rejected(const Database& database, const RejectedQuery& query);

}  // namespace coppice
