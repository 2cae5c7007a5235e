// Database's write path.
#include <algorithm>

#include "database/access/labelled_write.hpp"
#include "database/database.hpp"
#include "database/database_cache.hpp"
#include "database/folder.hpp"
#include "database/merge/document_merge.hpp"
#include "database/merge/merge_queue.hpp"
#include "database/merge/settle.hpp"
#include "database/partition.hpp"
#include "database/transaction.hpp"
#include "database/write_checks.hpp"
#include "views/design_document.hpp"

namespace coppice {
namespace {

/// Two replicas that both add 1 to a counter would otherwise make the same revision, and it would count once.
void salt_counted_edits(std::span<Document> documents, const MergeRules& rules) {
  uint64_t salt = 0;
  for (Document& document : documents) {
    if (document.salt != 0 || document.deleted || !rules.counts(document)) continue;
    if (salt == 0) salt = random_salt();
    document.salt = salt;
  }
}

bool may_lead_to_merge(const Database& database, const MergeRules& rules, WriteMode mode) {
  return !rules.empty() && (mode == WriteMode::replicate || database.store().state().conflict_count > 0);
}

std::vector<WriteResult> check_and_write(const Database& database, std::vector<Document> documents,
                                         WriteMode mode, WriteOptions options) {
  const WriteChecks checks(database, mode);
  const auto refusals = checks.run(documents);
  if (options.all_or_nothing && !refusals.empty()) throw Error(*refusals.front().result.error);
  checks.keep(refusals);
  if (documents.empty()) return WriteChecks::combine({}, refusals);
  if (mode == WriteMode::edit) salt_counted_edits(documents, checks.merge_rules());
  options.fill_ancestors = checks.fills_ancestors();
  std::vector<WriteResult> written =
      write_labelled(database, Author::user, std::move(documents), mode, std::move(options));
  settle_after_write(database, written);
  return WriteChecks::combine(std::move(written), refusals);
}

}  // namespace

std::vector<WriteResult> Database::write(std::vector<Document> documents, WriteMode mode) const {
  return check_and_write(*this, std::move(documents), mode, {});
}

std::vector<WriteResult> write_all_or_nothing(const Database& database, std::vector<Document> documents,
                                              WriteMode mode, std::vector<ExpectedState> expected) {
  return check_and_write(database, std::move(documents), mode,
                         {.expected = std::move(expected), .all_or_nothing = true});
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
  const WriteChecks checks(*this, mode);
  const auto is_design = [](const Document& document) { return is_design_id(document.id); };
  if (may_lead_to_merge(*this, checks.merge_rules(), mode) || security()->access_rule() ||
      std::any_of(documents.begin(), documents.end(), is_design))
    return done(write(std::move(documents), mode), std::nullopt);

  auto refusals = checks.run(documents);
  checks.keep(refusals);
  if (documents.empty()) return done(WriteChecks::combine({}, refusals), std::nullopt);
  if (mode == WriteMode::edit) salt_counted_edits(documents, checks.merge_rules());
  store().write_async(std::move(documents), mode,
                      [refusals = std::move(refusals), done = std::move(done), merges = &folder().merges(),
                       name = name()](std::vector<WriteResult> written, std::optional<Error> failure) {
                        if (failure) return done({}, std::move(failure));
                        // A rule or a conflict may have come while this waited.
                        if (needs_settling(written)) merges->request(name);
                        done(WriteChecks::combine(std::move(written), refusals), std::nullopt);
                      });
}

bool Database::is_quick_to_write(const Document& document, WriteMode mode) const {
  const auto has_content = [](const Attachment& attachment) { return attachment.content != nullptr; };
  if (std::any_of(document.attachments.begin(), document.attachments.end(), has_content)) return false;
  if (is_design_id(document.id) || system_rules() || security()->access_rule()) return false;
  const auto designs = cache_->loaded_designs();
  return designs && !may_lead_to_merge(*this, *merge_rules(), mode) &&
         std::none_of(designs->begin(), designs->end(),
                      [](const auto& design) { return !design->validate_doc_update.empty(); });
}

std::vector<Purge> Database::purge(const std::vector<Purge>& purges) const {
  user().require_server_admin();
  const auto settings = folder().settings();
  if (purges.size() > settings->max_purged_documents)
    throw bad_request("Exceeded maximum number of documents.");
  uint64_t revisions = 0;
  for (const Purge& purge : purges) {
    if (is_partitioned()) check_partitioned_id(purge.id);
    revisions += purge.revs.size();
  }
  if (revisions > settings->max_purged_revisions) throw bad_request("Exceeded maximum number of revisions.");
  std::vector<Purge> purged = store().purge(purges);
  const auto is_design = [](const Purge& purge) { return is_design_id(purge.id); };
  if (std::any_of(purged.begin(), purged.end(), is_design)) folder().merges().request(name());
  return purged;
}

}  // namespace coppice
