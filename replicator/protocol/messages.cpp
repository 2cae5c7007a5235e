#include "replicator/protocol/messages.hpp"

#include <algorithm>

namespace coppice::replication {
namespace {

// JSON's own text around a document, and a quoted hash with its comma.
constexpr uint64_t document_overhead = 100;
constexpr uint64_t revision_bytes = 35;

constexpr const char* vanished_reason = "The source no longer has this revision.";

FailureKind kind_of(const Error& error) {
  const std::string& name = error.name();
  // Compaction took the attachment of a revision that was replaced while it waited. A new session reads anew.
  if (name == "diverged" || name == "file_removed") return FailureKind::diverged;
  if (name == "missing_stub" || name == "content_mismatch") return FailureKind::missing_stub;
  if (name == "unauthorized" || name == "forbidden") return FailureKind::denied;
  if (name == "too_large" || name.ends_with("_too_large")) return FailureKind::too_large;
  if (name == "bad_request" || name == "illegal_docid" || name == "doc_validation" ||
      name == "attachment_gone")
    return FailureKind::rejected;
  // The last is a script that reached a limit, which a busy machine can cause.
  if (name == "insufficient_storage" || name == "service_unavailable" || name == "attachment_elsewhere" ||
      name == "os_process_error") {
    return FailureKind::transient;
  }
  return FailureKind::fatal;
}

}  // namespace

uint64_t Parcel::attachment_bytes() const {
  uint64_t bytes = 0;
  for (const Attachment& attachment : document.attachments) {
    if (attachment.content) bytes += attachment.content->size();
  }
  return bytes;
}

uint64_t Parcel::weight() const {
  return document_overhead * (1 + document.attachments.size()) + document.id.size() + document.body.size() +
         revision_bytes * document.revs.size() + attachment_bytes() / 3 * 4;
}

bool Parcel::has_stubs() const {
  return std::any_of(document.attachments.begin(), document.attachments.end(),
                     [](const Attachment& attachment) { return !attachment.content; });
}

Side side_of(const Request& request) {
  if (const auto* open = std::get_if<Open>(&request)) return open->side;
  if (const auto* save = std::get_if<SaveCheckpoint>(&request)) return save->side;
  const bool writes = std::holds_alternative<Diff>(request) || std::holds_alternative<StoreParcels>(request);
  return writes ? Side::target : Side::source;
}

Failure current_failure() {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure;
  } catch (...) {
    const Error error = current_error();
    return {kind_of(error), error};
  }
}

Refusal vanished(std::string id, RevId rev) {
  return {std::move(id), std::move(rev), not_found(vanished_reason)};
}

bool has_vanished(const Refusal& refusal) { return refusal.error.reason() == vanished_reason; }

Error diverged_error() {
  return {"diverged", "The database was restarted, restored or recreated during the replication."};
}

}  // namespace coppice::replication
