#pragma once

#include <vector>

#include "engine/access/access_gate.hpp"
#include "engine/database_transaction.hpp"
#include "engine/document_write.hpp"

namespace coppice {

/// Checks an attachment. If it has content, also hashes that, and stages it unless it is small or is staged.
void prepare_attachment(Attachment& attachment, BlobStore& blobs, DatabaseTransaction::StagedBlobs& staged);

/// Documents on their way into one commit. See DocumentStore::write.
class PendingWrite {
 public:
  /// Does all that does not depend on what is stored, so that other writers need not wait for it: checks the
  /// documents, and hashes and stages their attachments.
  PendingWrite(std::vector<Document> documents, WriteMode mode, WriteOptions options, BlobStore& blobs);

  /// Lets `apply` run more than once, as a job in a shared store may.
  void keep_originals();
  /// For a store whose transactions are bounded: confines `apply` to the first documents that fit in one, or
  /// else to the next. False once all have had their turn.
  bool next_part();
  void apply(DatabaseTransaction& transaction);
  /// After `apply` has thrown `access_outdated`, which it does before it changes anything.
  void renew_access() { options_.access->renew(documents_); }
  std::vector<WriteResult> take_results();

 private:
  /// What became of one of the documents.
  struct Entry {
    /// Its id's place in ids_.
    uint32_t id_index = 0;
    bool refused = false;
    bool forbidden = false;
    bool in_conflict = false;
    Sequence body = 0;
  };

  /// What applying changes in a document.
  struct Original {
    std::vector<RevId> revs;
    std::vector<Attachment> attachments;
  };

  void index_ids();
  void restore_originals();
  /// For each of ids_, whether it is no longer as expected.
  std::vector<bool> find_unexpected(std::span<const OpenDocument> stored) const;
  static void write_local(DatabaseTransaction& transaction, Document& document);
  /// Writes the document that has this place in the batch, if its writer may.
  void write_one(DatabaseTransaction& transaction, const AccessGate& gate, OpenDocument& stored,
                 size_t index);
  /// False for a conflict.
  bool write_edit(DatabaseTransaction& transaction, const AccessGate& gate, OpenDocument& stored,
                  Document& document);
  void count_search(const RevTree& tree);
  /// These return the sequence under which they stored the body, or 0.
  Sequence write_replicated(DatabaseTransaction& transaction, const AccessGate& gate, OpenDocument& stored,
                            Document& document);
  Sequence add_revision(DatabaseTransaction& transaction, OpenDocument& stored, const Document& document);

  std::vector<Document> documents_;
  WriteMode mode_;
  WriteOptions options_;
  DatabaseTransaction::StagedBlobs staged_;
  /// The distinct ids that are written or expected, in order, local ones apart.
  std::vector<std::string_view> ids_;
  std::vector<Entry> entries_;
  std::vector<Original> originals_;
  /// The documents that `apply` writes.
  size_t first_ = 0;
  size_t end_ = documents_.size();
  bool is_in_parts_ = false;
  uint64_t searched_revisions_ = 0;
};

}  // namespace coppice
