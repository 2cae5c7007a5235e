#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/access/access_index.hpp"
#include "engine/blob_store.hpp"
#include "engine/committer.hpp"
#include "engine/document_reader.hpp"
#include "engine/keys.hpp"
#include "engine/known_ids.hpp"
#include "engine/records.hpp"
#include "engine/winner_cache.hpp"

namespace coppice {

/// A tree that was read in order to change it.
struct OpenDocument {
  std::string_view id;
  DocumentRecord record;
  /// As stored: its sequence, or 0 if it is new, and whether it was deleted or in conflict.
  Sequence stored_sequence = 0;
  bool was_deleted = false;
  bool was_in_conflict = false;
  /// Set by whoever has labelled its new bodies.
  std::optional<DocumentAccess> access;
};

/// Changes one database inside a commit, and keeps its counters, change rows, indexes of conflicts and
/// access, and attachment counts true.
class DatabaseTransaction {
 public:
  /// Throws Error "not_found" if the database has been deleted.
  DatabaseTransaction(Transaction& transaction, BlobStore& blobs, KnownIds& known_ids, uint64_t space);

  DatabaseState& state() { return state_; }
  Sequence next_sequence() { return ++state_.update_seq; }

  /// The ids must differ, and outlive the result. An unknown one gives an empty tree.
  std::vector<OpenDocument> open(std::span<const std::string_view> ids);
  /// A new `record.sequence` moves the document in the changes feed. An empty tree erases the document.
  void save(OpenDocument& document);
  /// Does nothing if the rule has changed.
  void relabel(const Relabelling& work);

  /// Each attachment must name its blob. One that is not stored yet needs its content, or if that is too
  /// large to be inline, an entry in `staged`.
  using StagedBlobs = std::unordered_map<std::string, std::unique_ptr<StagedBlob>>;
  void put_body(Sequence sequence, const Document& document, const StagedBlobs& staged);
  /// Stores the content of an attachment that was left on a server, if any revision still has it.
  void fill_blob(const Attachment& attachment, const StagedBlobs& staged);
  std::vector<Attachment> attachments_of(Sequence body);
  void erase_bodies(std::span<const Sequence> bodies);

  /// For the kinds that nothing else depends on: local documents, settings and the purge log.
  void put(KeyKind kind, std::string_view name, std::string_view value);
  void erase(KeyKind kind, std::string_view name);
  void log_purge(std::string_view id);

  struct Outcome {
    /// Nothing if it did not change.
    std::optional<DatabaseState> state;
    /// Sequences that have no change row now: the document moved on, or they only number a body.
    std::vector<Sequence> vacated;
    /// The documents that have changed or gone.
    std::vector<WinnerCache::Key> changed;
    /// Blobs whose files can go once the commit is durable, unless a later job has used them again.
    std::vector<std::string> unused_blobs;
    /// Those who have gained, lost or kept access to a document that changed.
    std::vector<std::string> concerned;
  };
  /// Must be called last.
  Outcome finish();

 private:
  struct OpenBlob : BlobUse {
    bool stored = false;
  };

  void index_conflict(const OpenDocument& document);
  OpenBlob& blob_use(const std::string& blob);
  void use_blob(const Attachment& attachment, const StagedBlobs& staged);
  std::string holder_key(const Attachment& attachment, Sequence body) const;
  void save_blob_uses();

  Transaction& transaction_;
  BlobStore& blobs_;
  KnownIds& known_ids_;
  uint64_t space_;
  DatabaseState stored_state_;
  DatabaseState state_;
  Outcome outcome_;
  AccessIndexWriter access_{transaction_, space_, state_};
  /// For each sequence taken here, whether it has a change row.
  std::vector<bool> has_row_;
  std::unordered_map<std::string, OpenBlob> blob_uses_;
  std::vector<BlobStore::Publication> publications_;
  std::string value_;
  std::string change_;
};

}  // namespace coppice
