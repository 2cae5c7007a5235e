#include "engine/write_limits.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

/// A commit is built in memory, at about half a kilobyte for even an empty document or attachment.
constexpr size_t max_documents_per_request = 500'000;
constexpr size_t max_attachments_per_request = 500'000;
/// Four of the largest batches that CouchDB's replicator sends by default.
constexpr size_t max_revisions_per_request = 2'000'000;

void require_at_most(size_t count, size_t limit, std::string_view subject, std::string_view things) {
  if (count > limit) throw Error("too_large", concat(subject, " at most ", limit, ' ', things, '.'));
}

}  // namespace

void check_history_length(size_t revisions) {
  require_at_most(revisions, max_history_length, "A history may have", "revisions");
}

void check_attachment_count(size_t attachments) {
  require_at_most(attachments, max_attachments_per_document, "A document may have", "attachments");
}

void WriteTally::add(const Document& document) {
  constexpr std::string_view subject = "A request may write";
  require_at_most(++documents_, max_documents_per_request, subject, "documents");
  require_at_most(revisions_ += document.revs.size(), max_revisions_per_request, subject,
                  "revisions, ancestors included");
  require_at_most(attachments_ += document.attachments.size(), max_attachments_per_request, subject,
                  "attachments");
}

}  // namespace coppice
