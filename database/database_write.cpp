// Database's write path.
#include <algorithm>

#include "database/database.hpp"
#include "database/database_cache.hpp"
#include "database/folder.hpp"
#include "database/write_checks.hpp"
#include "views/design_document.hpp"

namespace coppice {

std::vector<WriteResult> Database::write(std::vector<Document> documents, WriteMode mode) const {
  const auto refusals = WriteChecks(*this, mode).run(documents);
  if (documents.empty()) return WriteChecks::combine({}, refusals);
  return WriteChecks::combine(store().write(std::move(documents), mode), refusals);
}

RevId Database::put(Document document, WriteMode mode) const {
  std::vector<Document> documents;
  documents.push_back(std::move(document));
  WriteResult result = std::move(write(std::move(documents), mode).front());
  if (result.error) throw std::move(*result.error);
  return result.rev;
}

void Database::write_async(std::vector<Document> documents, WriteMode mode,
                           DocumentStore::WriteCallback done) const {
  auto refusals = WriteChecks(*this, mode).run(documents);
  if (documents.empty()) return done(WriteChecks::combine({}, refusals), std::nullopt);
  if (refusals.empty()) return store().write_async(std::move(documents), mode, std::move(done));
  store().write_async(std::move(documents), mode,
                      [refusals = std::move(refusals), done = std::move(done)](
                          std::vector<WriteResult> written, std::optional<Error> failure) {
                        if (failure) return done({}, std::move(failure));
                        done(WriteChecks::combine(std::move(written), refusals), std::nullopt);
                      });
}

bool Database::is_quick_to_write(const Document& document) const {
  const auto has_content = [](const Attachment& attachment) { return attachment.content != nullptr; };
  if (std::any_of(document.attachments.begin(), document.attachments.end(), has_content)) return false;
  if (is_design_id(document.id) || system_rules()) return false;
  const auto designs = cache_->loaded_designs();
  return designs && std::none_of(designs->begin(), designs->end(),
                                 [](const auto& design) { return !design->validate_doc_update.empty(); });
}

std::vector<Purge> Database::purge(const std::vector<Purge>& purges) const {
  user().require_server_admin();
  const auto settings = folder().settings();
  if (purges.size() > settings->max_purged_documents)
    throw bad_request("Exceeded maximum number of documents.");
  uint64_t revisions = 0;
  for (const Purge& purge : purges) revisions += purge.revs.size();
  if (revisions > settings->max_purged_revisions) throw bad_request("Exceeded maximum number of revisions.");
  return store().purge(purges);
}

}  // namespace coppice
