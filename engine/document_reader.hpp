#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/database_state.hpp"
#include "engine/document.hpp"
#include "engine/rev_tree.hpp"
#include "engine/store.hpp"

namespace coppice {

class BlobStore;
struct AccessRow;

/// A document as listings and the changes feed see it.
struct DocumentHead {
  std::string id;
  /// Its latest change.
  Sequence sequence = 0;
  /// The winner first, then the rest in winning order, tombstones included.
  std::vector<Revision> leaves;

  const Revision& winner() const { return leaves.front(); }
};

/// A document with its whole history.
struct DocumentRecord {
  Sequence sequence = 0;
  RevTree tree;
  /// An encoded DocumentAccess. Empty unless the database has had an access function.
  std::string access;
};

/// Names one body to load.
struct RevisionRef {
  std::string_view id;
  Revision revision;
};

/// A revision that has some content among its attachments.
struct BlobHolder {
  std::string id;
  RevId rev;
};

/// Ids in UTF-8 byte order, from `begin` up to, but without, `end`. key_after makes an end inclusive.
struct IdRange {
  std::string begin;
  /// The default is past every id, since 0xFF is not UTF-8.
  std::string end = "\xFF";
  Direction direction = Direction::ascending;

  /// Narrows the range to what comes after `id` in its direction, for the next page.
  void resume_after(std::string_view id);
  /// The keys made of `prefix` and an id in the range.
  KeyRange under(const std::string& prefix) const { return {prefix + begin, prefix + end}; }
};

/// One database at one moment: everything read through it agrees. It is cheap to make and to copy. It pins
/// old data, so do not keep one for an idle client. Each thread needs its own copy.
class DocumentReader {
 public:
  DocumentReader(std::shared_ptr<const Snapshot> snapshot, BlobStore& blobs, uint64_t space);

  /// Throws Error "not_found" if the database had been deleted.
  const DatabaseState& state() const;

  /// The winning revision, which may be a tombstone. The quickest way to one document.
  std::optional<Document> winner(std::string_view id) const;
  /// These answer in the order asked, with nothing for an unknown id.
  std::vector<std::optional<DocumentHead>> heads(std::span<const std::string_view> ids) const;
  std::vector<std::optional<DocumentRecord>> records(std::span<const std::string_view> ids) const;
  std::optional<DocumentRecord> record(std::string_view id) const;

  /// The revisions with their bodies and attachment stubs, in the order asked. Each must have a body, and
  /// come from this reader. `revs` holds the revision alone. Batch generously: neighbours are read together.
  std::vector<Document> load(std::span<const RevisionRef> revisions) const;
  std::vector<Document> load_winners(std::span<const DocumentHead> heads) const;
  /// How many documents to load at once so that, at this database's mean size, they take under a megabyte.
  size_t batch_size() const;
  /// The bytes of a stub that came from this reader. The content may outlive the reader. Throws Error
  /// "attachment_elsewhere" if they were left on a server: see open_or_fetch.
  ContentPtr open_attachment(const Attachment& stub) const;
  /// Whether those bytes are here.
  bool holds_attachment(const Attachment& stub) const;
  /// Up to `limit` of the revisions that have this content, the latest written first.
  std::vector<BlobHolder> holders_of(std::string_view blob, size_t limit) const;

  /// Up to `limit` documents, each at its latest change: those after `from`, or if descending, before it.
  std::vector<DocumentHead> changes(Sequence from, size_t limit,
                                    Direction direction = Direction::ascending) const;
  /// The documents whose latest changes are among `sequences`, in the order asked.
  std::vector<DocumentHead> changes_at(std::span<const Sequence> sequences) const;
  /// Visits the sequences alone of all changes after `after`.
  void scan_sequences(Sequence after, FunctionRef<void(Sequence)> visit) const;
  /// Visits a principal's rows in the index of access, until `visit` returns false.
  void scan_access(std::string_view principal, Sequence after, Sequence through, Direction direction,
                   FunctionRef<bool(const AccessRow&)> visit) const;
  /// Up to `limit` documents that are not deleted, design documents included.
  std::vector<DocumentHead> list(const IdRange& range, size_t limit) const;
  /// Visits the same documents by id alone, until `visit` returns false.
  void scan_ids(const IdRange& range, FunctionRef<bool(std::string_view id)> visit) const;

  /// The ids of up to `limit` documents that have more than one live leaf, from an index.
  std::vector<std::string> conflicted_ids(const IdRange& range, size_t limit) const;

  /// Local documents, by their whole ids ("_local/x"). They have no history, and never replicate.
  std::optional<Document> local(std::string_view id) const;
  std::vector<Document> list_local(const IdRange& range, size_t limit) const;

  /// The ids purged after `purge_seq`, or nothing if that is further back than is remembered. A document
  /// that still has leaves also appears in the changes again.
  std::optional<std::vector<std::string>> purged_since(uint64_t purge_seq) const;

  /// See DocumentStore::set_setting.
  std::optional<std::string> setting(std::string_view name) const;
  /// See DocumentStore::write_notes.
  std::optional<std::string> note(std::string_view name) const;
  /// Visits the notes whose names are in the range, in order, until `visit` returns false.
  void scan_notes(const KeyRange& names,
                  FunctionRef<bool(std::string_view name, std::string_view value)> visit) const;

 private:
  [[noreturn]] void throw_lost(std::string_view what) const;

  std::shared_ptr<const Snapshot> snapshot_;
  BlobStore* blobs_;
  uint64_t space_;
  mutable std::optional<DatabaseState> state_;
};

}  // namespace coppice
