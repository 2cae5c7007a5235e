#include "database/attachments.hpp"

#include <set>
#include <unordered_map>
#include <utility>

#include "database/folder.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

/// If a user may read none of these, the content is sent again.
constexpr size_t most_holders_tried = 32;

/// The contents that a user has been found able to read.
class ReadableContents {
 public:
  ReadableContents(const Database& database, std::string id)
      : database_(database), reader_(database.store().read()), id_(std::move(id)) {}

  /// A stored stub with the claim's content, or null.
  const Attachment* find(const Attachment& claim) {
    if (!reader_.holds_attachment(claim)) return nullptr;
    if (!std::exchange(has_read_leaves_, true)) read({id_, RevisionRequest::Which::all_leaves});
    if (!stubs_.contains(claim.blob)) {
      for (BlobHolder& holder : reader_.holders_of(claim.blob, most_holders_tried)) {
        read({std::move(holder.id), RevisionRequest::Which::listed, {holder.rev}});
        if (stubs_.contains(claim.blob)) break;
      }
    }
    const auto found = stubs_.find(claim.blob);
    return found == stubs_.end() ? nullptr : &found->second;
  }

 private:
  void read(const RevisionRequest& request) {
    database_.read({&request, 1}, {}, [&](size_t /*index*/, std::span<ReadResult> results) {
      for (const ReadResult& result : results) {
        for (const Attachment& stub : result.document.attachments) stubs_.try_emplace(stub.blob, stub);
      }
      return true;
    });
  }

  const Database& database_;
  const DocumentReader reader_;
  const std::string id_;
  bool has_read_leaves_ = false;
  std::unordered_map<std::string, Attachment> stubs_;
};

Error out_of_reach(std::string_view id, const Attachment& stub, std::string_view why) {
  return {"attachment_elsewhere",
          concat("The attachment `", stub.name, "` of `", id, "` was left on the server. ", why)};
}

ContentPtr fetch(const Database& database, std::string_view id, Attachment stub) {
  const auto origins = database.folder().attachment_origins().of(database.name());
  if (origins.empty()) throw out_of_reach(id, stub, "Start the sync that left it there, and try again.");
  DocumentRevisions owner{.id = std::string(id)};
  for (const BlobHolder& holder : database.store().read().holders_of(stub.blob, most_holders_tried)) {
    if (holder.id == id) owner.revs.push_back(holder.rev);
  }
  std::optional<Error> failure;
  for (const AttachmentOrigins::Fetch& origin : origins) {
    try {
      stub.content = origin(owner, stub);
      if (!stub.content) continue;
      database.store().fill_attachment(stub);
      return stub.content;
    } catch (const Error& error) {
      failure = out_of_reach(id, stub, error.reason());
    }
  }
  if (failure) throw Error(*failure);
  throw Error("attachment_gone", out_of_reach(id, stub, "The server no longer has it.").reason());
}

}  // namespace

std::vector<size_t> check_claims(const Database& database, Document& document) {
  ReadableContents readable(database, document.id);
  std::vector<size_t> lacking;
  std::set<std::string_view> lacked;
  for (size_t index = 0; index < document.attachments.size(); ++index) {
    Attachment& attachment = document.attachments[index];
    if (attachment.content || attachment.claim != AttachmentClaim::unchecked) continue;
    if (lacked.contains(attachment.blob)) continue;
    if (const Attachment* stored = readable.find(attachment)) {
      attachment.length = stored->length;
      attachment.digest = stored->digest;
      attachment.claim = AttachmentClaim::held;
    } else {
      lacked.insert(attachment.blob);
      lacking.push_back(index);
    }
  }
  return lacking;
}

void open_or_claim(const DocumentReader& reader, Attachment& stub) {
  if (reader.holds_attachment(stub)) {
    stub.content = reader.open_attachment(stub);
  } else {
    stub.claim = AttachmentClaim::elsewhere;
  }
}

ContentPtr open_or_fetch(const Database& database, const DocumentReader& reader, std::string_view id,
                         const Attachment& stub) {
  try {
    return reader.open_attachment(stub);
  } catch (const Error& error) {
    if (error.name() != "attachment_elsewhere") throw;
  }
  // A long read, such as an export, may have fetched it for another document.
  const DocumentReader now = database.store().read();
  return now.holds_attachment(stub) ? now.open_attachment(stub) : fetch(database, id, stub);
}

void AttachmentOrigins::add(const std::string& database, const std::string& url, Fetch fetch) {
  const std::lock_guard lock(mutex_);
  by_database_[database][url] = std::move(fetch);
}

std::vector<AttachmentOrigins::Fetch> AttachmentOrigins::of(const std::string& database) const {
  const std::lock_guard lock(mutex_);
  std::vector<Fetch> origins;
  if (const auto found = by_database_.find(database); found != by_database_.end()) {
    for (const auto& [url, fetch] : found->second) origins.push_back(fetch);
  }
  return origins;
}

}  // namespace coppice
