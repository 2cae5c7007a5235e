#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "database/database.hpp"

// Attachments whose bytes do not come with their revision: those that a peer names by hash, and those that a
// replica has left on a server.
namespace coppice {

/// Settles the `unchecked` claims that have no content. One is `held` only if the user can read a revision
/// that has those bytes, so knowing a hash gives nobody anything. Returns the places of the others, leaving
/// out any with the same content as one before it.
std::vector<size_t> check_claims(const Database& database, Document& document);

/// For a stub that moves to another revision: opens it, or claims it if its bytes were left on a server.
void open_or_claim(const DocumentReader& reader, Attachment& stub);

/// The bytes of a stub that came from `reader`. If they were left on a server, this waits for them and keeps
/// them. Throws Error "attachment_elsewhere" if that server cannot be asked now, and "attachment_gone" if it
/// no longer has them.
ContentPtr open_or_fetch(const Database& database, const DocumentReader& reader, std::string_view id,
                         const Attachment& stub);

/// The servers on which a folder's databases have left attachments. They are known in memory alone, since
/// reaching one takes credentials. Any thread may call any method.
class AttachmentOrigins {
 public:
  /// Gets an attachment from the leaves of a document, or else from these revisions of it. Null if the server
  /// has it in none of them. Throws Error.
  using Fetch = std::function<ContentPtr(const DocumentRevisions& owner, const Attachment& stub)>;

  /// Replaces an earlier one for the same database and URL.
  void add(const std::string& database, const std::string& url, Fetch fetch);
  std::vector<Fetch> of(const std::string& database) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::map<std::string, Fetch>> by_database_;
};

}  // namespace coppice
