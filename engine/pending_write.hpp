#pragma once

#include <vector>

#include "engine/database_transaction.hpp"
#include "engine/document_write.hpp"

namespace coppice {

/// Documents on their way into one commit. See DocumentStore::write.
class PendingWrite {
 public:
  /// Does all that does not depend on what is stored, so that other writers need not wait for it: checks the
  /// documents, and hashes and stages their attachments.
  PendingWrite(std::vector<Document> documents, WriteMode mode, BlobStore& blobs);

  void apply(DatabaseTransaction& transaction);
  std::vector<WriteResult> take_results();

 private:
  void prepare_attachment(Attachment& attachment, BlobStore& blobs);
  static void write_local(DatabaseTransaction& transaction, Document& document);
  /// False for a conflict.
  bool write_edit(DatabaseTransaction& transaction, OpenDocument& stored, Document& document);
  void write_replicated(DatabaseTransaction& transaction, OpenDocument& stored, Document& document);
  void add_revision(DatabaseTransaction& transaction, OpenDocument& stored, const Document& document);

  std::vector<Document> documents_;
  WriteMode mode_;
  DatabaseTransaction::StagedBlobs staged_;
  /// The distinct ids, local ones apart, and for each document its id's place among them.
  std::vector<std::string_view> ids_;
  std::vector<uint32_t> id_index_;
  std::vector<bool> conflicted_;
};

}  // namespace coppice
