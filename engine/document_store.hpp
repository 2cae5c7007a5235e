#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/document_reader.hpp"
#include "engine/document_write.hpp"
#include "support/signal.hpp"

namespace coppice {

class DatabaseTransaction;
class Transaction;
struct Relabelling;
struct SpaceJob;
struct Storage;

/// What never changes about a database.
struct DatabaseIdentity {
  std::string name;
  /// Prefixes its keys. No other database in this data folder, past or future, has the same.
  uint64_t space = 0;
  /// Random hex digits. A database deleted and made again under the same name has another.
  std::string instance;
  /// Seconds since 1970.
  uint64_t created_at = 0;
  /// A JSON object given at creation. The engine does not read it.
  std::string properties = "{}";
};

/// The start of a listing by id.
struct ListingStart {
  DocumentReader reader;
  /// The range that was asked for, less the documents skipped.
  IdRange range;
  /// How many of the database's documents come before that, in the range's direction.
  uint64_t offset = 0;
};

/// One database's documents, with no rules applied: no validation, design documents or users.
/// Any thread may call any method. Writes return once they are on disk, and share their fsync with other
/// writers. After the database is deleted they throw Error "not_found". It must not outlive its Engine.
class DocumentStore : public std::enable_shared_from_this<DocumentStore> {
 public:
  DocumentStore(Storage& storage, DatabaseIdentity identity, const DatabaseState& state);
  ~DocumentStore();
  DocumentStore(const DocumentStore&) = delete;
  DocumentStore& operator=(const DocumentStore&) = delete;

  const DatabaseIdentity& identity() const { return identity_; }
  /// From memory. It covers every acknowledged write, and a reader made afterwards is at least as new.
  /// For the writes of a cluster's other nodes, see Engine::catch_up.
  DatabaseState state() const;
  bool is_deleted() const;
  /// An estimate, attachments included.
  uint64_t disk_size() const;

  DocumentReader read() const;
  /// What `read().winner(id)` would give, but from memory if it was read lately and has not changed.
  std::optional<Document> winner(std::string_view id) const;
  /// Finds where a listing starts, and its offset, without counting from the first document each time.
  ListingStart start_listing(IdRange range, uint64_t skip) const;
  /// How many documents' latest changes are after `sequence`, as of now, and without a scan each time.
  uint64_t count_changes_after(Sequence sequence) const;
  /// Calls `listener` after each commit that changes the state, and when the database is deleted. It runs on
  /// the committing thread, so it must only pass the word on. Subscribe first, then read.
  [[nodiscard]] Subscription watch(std::function<void()> listener);
  /// The same, but it passes over commits that concern none of these principals' documents, and no rule.
  [[nodiscard]] Subscription watch(const std::vector<std::string>& principals,
                                   std::function<void()> listener);

  /// Saves the documents, local ones too, in one commit. Each sees those before it, and has its own result.
  /// Throws, having saved nothing: "missing_stub", or "bad_request" for a replicated one with no revision.
  std::vector<WriteResult> write(std::vector<Document> documents, WriteMode mode, WriteOptions options = {});
  /// The same without waiting. `done` gets the results, or the error that write would throw, on the
  /// committing thread or on this one: it must only pass them on. Attachments are hashed and synced before
  /// this returns.
  using WriteCallback = std::function<void(std::vector<WriteResult>, std::optional<Error>)>;
  void write_async(std::vector<Document> documents, WriteMode mode, WriteCallback done);

  /// Keeps the content of a stub whose bytes were left on a server. Throws Error "content_mismatch".
  void fill_attachment(Attachment attachment);

  /// Removes leaves without a trace. Returns, in order, the revisions that were leaves.
  std::vector<Purge> purge(const std::vector<Purge>& purges);
  /// Purges whole documents, but none that has changed since it was read. The ids must differ.
  struct Removed {
    std::vector<std::string> ids;
    /// The one that this took, if it removed any. No document or body has it.
    Sequence sequence = 0;
  };
  Removed remove_unchanged(std::span<const ExpectedState> documents);

  /// Named values that the layers above keep beside the documents. No feed or listing shows them.
  void write_notes(std::span<const NoteChange> changes);

  /// Small named values of the layers above, such as the security object.
  void set_setting(std::string_view name, std::string_view value);
  /// Sets those that say who has access, and in the same commit, which function does: see DatabaseState.
  using Settings = std::vector<std::pair<std::string_view, std::string>>;
  void set_access(const Settings& settings, uint64_t fingerprint);
  /// Works off part of that function's backlog.
  void relabel(const Relabelling& work);
  void set_revs_limit(uint64_t limit);
  void set_purged_infos_limit(uint64_t limit);

  /// Drops the bodies of superseded revisions, and the attachments that only they had, while reads and writes
  /// go on. It also runs by itself once they take up enough room.
  void compact();
  void compact_in_background();
  bool is_compacting() const;

 private:
  friend class Engine;
  friend class OtherNodes;
  struct Runtime;

  /// The Committer's job that applies `change` and, once it is durable, publishes it.
  SpaceJob job(std::function<void(DatabaseTransaction&)> change);
  void publish(const DatabaseState& state);
  /// Shows a state that is durable, whichever node wrote it, unless a later one is shown. True if it has new
  /// changes.
  bool adopt(const DatabaseState& state);
  void mark_deleted();
  void compact_when_worthwhile(const DatabaseState& state);

  Storage& storage_;
  DatabaseIdentity identity_;
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace coppice
