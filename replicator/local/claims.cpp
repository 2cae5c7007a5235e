#include "replicator/local/claims.hpp"

#include <algorithm>
#include <set>

#include "database/attachments.hpp"
#include "database/folder.hpp"
#include "replicator/protocol/cargo.hpp"
#include "support/text.hpp"

namespace coppice::replication {
namespace {

bool is_open_claim(const Attachment& attachment) {
  return !attachment.content && attachment.claim == AttachmentClaim::unchecked;
}

bool has_open_claims(const Parcel& parcel) {
  return std::any_of(parcel.document.attachments.begin(), parcel.document.attachments.end(), is_open_claim);
}

/// Those among the parcels with claims. A revision that is known needs no content.
std::set<std::pair<std::string, RevId>> new_revisions(const Database& database,
                                                      std::span<const Parcel> parcels) {
  std::vector<DocumentRevisions> offered;
  for (const Parcel& parcel : parcels) {
    if (has_open_claims(parcel)) offered.push_back({parcel.document.id, {parcel.document.rev()}});
  }
  std::set<std::pair<std::string, RevId>> found;
  if (offered.empty()) return found;
  for (MissingRevisions& lacked : database.revs_diff(offered))
    found.emplace(lacked.id, lacked.missing.front());
  return found;
}

/// What would be refused after it had been sent.
std::optional<Error> size_refusal(const Database& database, const Parcel& parcel) {
  const uint64_t limit = database.folder().settings()->max_attachment_size;
  for (const size_t index : parcel.cargo->attachments) {
    const Attachment& attachment = parcel.document.attachments[index];
    if (attachment.length > limit) return Error("attachment_too_large", attachment.name);
  }
  return std::nullopt;
}

/// A stub's digest is how its bytes are found at the source later, and is served as its ETag.
bool leave_at_source(Document& document) {
  for (const Attachment& attachment : document.attachments) {
    if (is_open_claim(attachment) && !attachment.digest.starts_with("md5-")) return false;
  }
  for (Attachment& attachment : document.attachments) {
    if (is_open_claim(attachment)) attachment.claim = AttachmentClaim::elsewhere;
  }
  return true;
}

/// False if the parcel is not to be written.
bool settle_claims(const Database& database, Parcel& parcel, bool leaves_attachments, Stored& stored) {
  Document& document = parcel.document;
  parcel.cargo = Cargo{check_claims(database, document)};
  if (parcel.cargo->attachments.empty()) return true;
  if (std::optional<Error> refusal = size_refusal(database, parcel)) {
    stored.refusals.push_back({document.id, document.rev(), std::move(*refusal)});
    return false;
  }
  if (leaves_attachments && leave_at_source(document)) return true;
  const auto kept = PartialContent::find(database.folder().engine(),
                                         upload_name(database, transfer_id(parcel), cargo_bytes(parcel)));
  parcel.cargo->offset = std::min(kept.bytes, cargo_bytes(parcel));
  parcel.cargo->is_arriving = kept.is_arriving;
  stored.lacking.push_back({document.id, document.rev(), std::move(*parcel.cargo)});
  return false;
}

}  // namespace

void open_or_claim_all(const DocumentReader& reader, Document& document) {
  std::vector<Attachment>& stubs = document.attachments;
  uint64_t bytes = 0;
  for (const Attachment& stub : stubs) bytes += stub.length;
  const auto is_here = [&](const Attachment& stub) { return reader.holds_attachment(stub); };
  const bool opens =
      bytes <= limits::batched_attachment_bytes && std::all_of(stubs.begin(), stubs.end(), is_here);
  for (Attachment& stub : stubs) {
    if (opens) {
      stub.content = reader.open_attachment(stub);
    } else {
      stub.claim = AttachmentClaim::unchecked;
    }
  }
}

Fetched fetch_cargo(const Database& database, const Fetch& fetch) {
  Parcel parcel = *fetch.incomplete;
  // The revision was there before this, so it is in this if it is still there afterwards.
  const DocumentReader reader = database.store().read();
  try {
    database.get(parcel.document.id, parcel.document.rev());
  } catch (const Error& error) {
    if (error.name() != "not_found") throw;
    return {.remaining = fetch.changes};
  }
  for (const size_t index : parcel.cargo->attachments) {
    Attachment& attachment = parcel.document.attachments[index];
    attachment.content = open_or_fetch(database, reader, parcel.document.id, attachment);
  }
  fill_repeats(parcel);
  return {.parcels = {std::move(parcel)}};
}

void remove_lacking(const Database& database, StoreParcels& store, Stored& stored) {
  const auto unknown = new_revisions(database, store.parcels);
  if (unknown.empty()) return;
  std::vector<Parcel> ready;
  for (Parcel& parcel : store.parcels) {
    const bool needs_content =
        has_open_claims(parcel) && unknown.contains({parcel.document.id, parcel.document.rev()});
    if (!needs_content || settle_claims(database, parcel, store.leaves_attachments, stored))
      ready.push_back(std::move(parcel));
  }
  store.parcels = std::move(ready);
}

PartialName upload_name(const Database& database, std::string_view transfer, uint64_t length) {
  return PartialName::of(concat(database.store().identity().instance, database.user().name.value_or("")),
                         concat(length, ' ', transfer));
}

}  // namespace coppice::replication
