#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "database/read_options.hpp"
#include "database/security.hpp"
#include "database/user.hpp"
#include "engine/document_store.hpp"

namespace coppice {

class DatabaseCache;
class Folder;
class MergeRules;
class SystemRules;
struct DesignDocument;

using DesignDocuments = std::vector<std::shared_ptr<const DesignDocument>>;

/// A database as one user sees it, with its security object and design documents applied. Every interface
/// goes through here, so a rule holds for all of them. It comes from Folder, which has checked that the user
/// is a member; it is cheap to copy, and any thread may call any method.
class Database {
 public:
  const std::string& name() const { return store().identity().name; }
  bool is_partitioned() const;
  Folder& folder() const;
  /// The documents with no rules applied. Whoever reads them for a user calls require_listing first, and
  /// finds them through a ReadFilter or a MemberView.
  DocumentStore& store() const { return *shared_store(); }
  const std::shared_ptr<DocumentStore>& shared_store() const;

  const User& user() const { return *user_; }
  /// The `userCtx` that scripts get.
  Json user_context() const;
  /// Whether the user administers the server or this database.
  bool is_admin() const;
  /// Whether an access function decides which documents the user may read and write.
  bool is_restricted() const;
  /// These throw Error "unauthorized" or "forbidden". They follow the current security object, so a long feed
  /// can ask again.
  void require_admin() const;
  void require_member() const;
  /// For listings, feeds and queries, which `_users` and `_replicator` allow only to admins.
  void require_listing() const;

  /// From memory, unless it has just changed.
  std::shared_ptr<const Security> security() const;
  /// For admins. Throws Error "compilation_error" for a `document_access` that is no function.
  void set_security(JsonView security) const;

  /// Every design document that can be used, in the order of their ids. From memory, unless one has just
  /// changed. A document that did not change keeps its address.
  std::shared_ptr<const DesignDocuments> designs() const;
  /// By its whole id, "_design/x". Throws Error "not_found" ("missing" or "deleted").
  std::shared_ptr<const DesignDocument> design(std::string_view id) const;
  /// Those of all the design documents. System databases have none.
  std::shared_ptr<const MergeRules> merge_rules() const;

  /// The winner, or else `rev`, which may be a tombstone. Local documents too.
  /// Throws Error "not_found" ("missing" or "deleted").
  ReadResult get(std::string_view id, const RevId& rev = {}, const ReadOptions& options = {}) const;
  /// The same for a request that names at most one revision.
  ReadResult get(const RevisionRequest& request, const ReadOptions& options) const;
  /// The one path by which documents are read, from one snapshot. Calls `visit` for each request in order,
  /// with at least one result; an unknown document gives one that is `missing`. Bodies are loaded about a
  /// megabyte at a time. `visit` may move from the results, and returns false to stop.
  using ReadVisitor = FunctionRef<bool(size_t index, std::span<ReadResult> results)>;
  void read(std::span<const RevisionRequest> requests, const ReadOptions& options, ReadVisitor visit) const;
  /// Removes from a stored document what the user may not see. False if they may see none of it.
  bool reveal(Document& document) const;
  /// Which of these revisions the database lacks. Documents that lack nothing are left out.
  std::vector<MissingRevisions> revs_diff(std::span<const DocumentRevisions> offered) const;

  /// The one path by which documents are written: checks each, then saves those that pass in one commit,
  /// which is on disk when this returns. Each has its own result, in order. An edit with no id gets a random
  /// one. Throws, having saved nothing, if any is malformed or too large: "illegal_docid", "bad_request",
  /// "document_too_large", "attachment_too_large" or "missing_stub". Conflicts that it leaves are merged
  /// before it returns, if a rule allows.
  std::vector<WriteResult> write(std::vector<Document> documents, WriteMode mode = WriteMode::edit) const;
  /// Writes one document, and throws its error, such as "conflict" or "forbidden". Returns the new revision.
  RevId put(Document document, WriteMode mode = WriteMode::edit) const;
  /// As DocumentStore::write_async, but the checks run first, on this thread, and may throw. If they refuse
  /// every document, or a merge may follow, `done` is called before this returns.
  void write_async(std::vector<Document> documents, WriteMode mode, DocumentStore::WriteCallback done) const;
  /// Whether write_async would return at once for this document: no script, password, file or merge is
  /// involved.
  bool is_quick_to_write(const Document& document, WriteMode mode = WriteMode::edit) const;

  /// For server admins. Removes leaves without a trace, and returns, in order, the revisions that were
  /// leaves.
  std::vector<Purge> purge(const std::vector<Purge>& purges) const;

 private:
  friend class Folder;
  friend class ReadFilter;
  friend class WriteChecks;
  Database(std::shared_ptr<DatabaseCache> cache, User user);

  bool holds_users() const;
  void require_design_access() const;
  /// Null for an ordinary database.
  std::shared_ptr<const SystemRules> system_rules() const;

  std::shared_ptr<DatabaseCache> cache_;
  std::shared_ptr<const User> user_;
};

}  // namespace coppice
