#pragma once

#include <string>
#include <vector>

#include "database/folder.hpp"
#include "support/json_writer.hpp"

// What the tests of merging share.
namespace coppice {

inline FolderOptions unsynced_folder() {
  return {.engine = {.store = {.sync_writes = false, .write_buffer_bytes = size_t{1} << 20}}};
}

/// Every leaf with its history and attachments, as a replicator asks for them, the winner first.
inline std::vector<Document> leaves_of(const Database& database, const std::string& id) {
  std::vector<RevisionRequest> requests;
  if (const auto record = database.store().read().record(id)) {
    for (const Revision& leaf : record->tree.leaves())
      requests.push_back({id, RevisionRequest::Which::listed, {leaf.id}});
  }
  std::vector<Document> leaves;
  database.read(requests, {.revs = true, .latest = true, .attachments = true},
                [&](size_t /*index*/, std::span<ReadResult> results) {
                  leaves.push_back(std::move(results.front().document));
                  return true;
                });
  return leaves;
}

inline std::vector<Document> live_leaves_of(const Database& database, const std::string& id) {
  std::vector<Document> leaves = leaves_of(database, id);
  std::erase_if(leaves, [](const Document& leaf) { return leaf.deleted; });
  return leaves;
}

inline std::vector<RevId> revs_of(const std::vector<Document>& documents) {
  std::vector<RevId> revs;
  for (const Document& document : documents) revs.push_back(document.rev());
  return revs;
}

}  // namespace coppice
