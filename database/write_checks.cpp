#include "database/write_checks.hpp"

#include <algorithm>

#include "database/folder.hpp"
#include "database/merge/rules.hpp"
#include "database/partition.hpp"
#include "database/read_filter.hpp"
#include "database/rejected.hpp"
#include "database/restoring.hpp"
#include "engine/access/access_gate.hpp"
#include "engine/write_limits.hpp"
#include "support/random.hpp"
#include "support/text.hpp"
#include "views/script/functions.hpp"

namespace coppice {
namespace {

/// Each may have a password, and hashing that takes a tenth of a second.
constexpr size_t max_user_documents_from_member = 100;
/// Bounds the memory for checking access to a large batch.
constexpr size_t trees_per_read = 512;

bool is_ordinary_id(std::string_view id) { return !is_design_id(id) && !is_local_id(id); }

/// Runs a check of one document. A script that reached a limit fails the whole batch instead, because that is
/// no verdict: a replicator must try again rather than pass over the document.
void record_refusal(std::optional<Error>& refusal, FunctionRef<void()> check) {
  try {
    check();
  } catch (const Error& error) {
    if (error.name() == "os_process_error") throw;
    refusal = error;
  }
}

/// An edit is judged against its parent, so that must be a leaf now: if it only became one before the commit,
/// the edit would have been judged as a creation.
bool would_conflict(const Document& edit, const RevTree* tree) {
  if (edit.revs.empty()) return tree && !tree->winner().deleted;
  return !tree || !tree->is_leaf(edit.rev());
}

/// An edit may name a parent for an unknown id, but as in CouchDB that is a conflict while the database has
/// never been written to: the client has the wrong database, or one that was made again.
bool names_parent_in_new_database(const Database& database, std::span<const Document> edits) {
  const auto names_parent = [](const Document& edit) {
    return !edit.revs.empty() && is_ordinary_id(edit.id);
  };
  return std::any_of(edits.begin(), edits.end(), names_parent) && database.store().state().update_seq == 0;
}

/// Whether the tree has this revision, and its history would close no other branch.
bool is_replay(const Document& replicated, const RevTree* tree, bool fills_ancestors) {
  const Revision* const known = tree ? tree->find(replicated.rev()) : nullptr;
  return known && (known->body != 0 || !fills_ancestors) &&
         std::none_of(replicated.revs.begin() + 1, replicated.revs.end(),
                      [&](const RevId& ancestor) { return tree->is_leaf(ancestor); });
}

/// A recreation has no ancestor, whether it was made here or names the tombstone that it follows.
const Revision* live_ancestor(const Document& document, const RevTree& tree, WriteMode mode) {
  for (const RevId& rev : std::span(document.revs).subspan(mode == WriteMode::replicate ? 1 : 0)) {
    const Revision* const known = tree.find(rev);
    if (known && known->deleted) return nullptr;
    if (known && known->body != 0) return known;
  }
  return nullptr;
}

/// Such a write may start a branch, whose merge would then show something of the revision that it starts
/// from.
bool may_merge_for_member(const Database& database, WriteMode mode, const MergeRules& rules) {
  return mode == WriteMode::replicate && !rules.empty() && database.is_restricted();
}

/// A stub's own word for its type and length is not what will be stored, so validation must not see it.
void describe_stubs(Document& document, const Document& ancestor) {
  if (document.attachments.empty()) return;
  std::unordered_map<std::string_view, const Attachment*> stored;
  for (const Attachment& attachment : ancestor.attachments) stored.emplace(attachment.name, &attachment);
  for (Attachment& stub : document.attachments) {
    const auto found = stored.find(stub.name);
    if (stub.content || stub.claim != AttachmentClaim::none || found == stored.end()) continue;
    stub.content_type = found->second->content_type;
    stub.length = found->second->length;
    stub.digest = found->second->digest;
  }
}

}  // namespace

WriteChecks::WriteChecks(const Database& database, WriteMode mode)
    : database_(database),
      mode_(mode),
      settings_(database.folder().settings()),
      system_rules_(database.system_rules()),
      merge_rules_(database.merge_rules()) {
  if (mode == WriteMode::replicate && is_restoring(database.user())) return;
  const auto designs = database.designs();
  for (const auto& design : *designs) {
    if (!design->validate_doc_update.empty()) validators_.push_back(design);
  }
}

std::vector<WriteChecks::Refusal> WriteChecks::run(std::vector<Document>& documents) const {
  if (documents.size() > max_user_documents_from_member && database_.holds_users() && !database_.is_admin()) {
    throw Error("too_large", concat("Only admins may write more than ", max_user_documents_from_member,
                                    " user documents at once."));
  }
  for (Document& document : documents) check_form(document);

  std::vector<std::optional<Error>> errors(documents.size());
  for (size_t index = 0; index < documents.size(); ++index) {
    if (is_design_id(documents[index].id))
      record_refusal(errors[index], [&] { check_design(documents[index]); });
  }
  if (mode_ == WriteMode::replicate || system_rules_ || !validators_.empty()) check_access(documents, errors);
  if (system_rules_ || !validators_.empty() || may_merge_for_member(database_, mode_, *merge_rules_) ||
      (mode_ == WriteMode::edit && names_parent_in_new_database(database_, documents)))
    check_against_past(documents, errors);

  std::vector<Refusal> refusals;
  for (size_t index = 0; index < documents.size(); ++index) {
    Document& document = documents[index];
    if (errors[index]) {
      refusals.push_back({index,
                          {.id = document.id, .rev = document.rev(), .error = std::move(errors[index])},
                          std::move(document)});
    } else if (!refusals.empty()) {
      documents[index - refusals.size()] = std::move(document);
    }
  }
  documents.resize(documents.size() - refusals.size());
  return refusals;
}

void WriteChecks::keep(std::span<const Refusal> refusals) const {
  if (mode_ != WriteMode::replicate || system_rules_) return;
  std::vector<Rejection> rejections;
  for (const Refusal& refusal : refusals) {
    if (is_ordinary_id(refusal.document.id)) rejections.push_back({refusal.document, *refusal.result.error});
  }
  keep_rejected(database_, rejections);
}

std::vector<WriteResult> WriteChecks::combine(std::vector<WriteResult> written,
                                              std::span<const Refusal> refusals) {
  if (refusals.empty()) return written;
  std::vector<WriteResult> results;
  results.reserve(written.size() + refusals.size());
  auto next = written.begin();
  for (const Refusal& refusal : refusals) {
    while (results.size() < refusal.index) results.push_back(std::move(*next++));
    results.push_back(refusal.result);
  }
  std::move(next, written.end(), std::back_inserter(results));
  return results;
}

bool WriteChecks::fills_ancestors() const { return !merge_rules_->empty(); }

void WriteChecks::check_form(Document& document) const {
  if (document.id.empty()) document.id = random_uuid();
  check_document_id(document.id);
  if (document.id.size() > settings_->max_document_id_length)
    throw Error("illegal_docid", "Document id is too long");
  if (database_.is_partitioned()) check_partitioned_id(document.id);
  if (mode_ == WriteMode::replicate && document.revs.empty()) {
    throw bad_request("When `new_edits: false`, the document needs `_rev` or `_revisions` specified");
  }
  uint64_t size = document.body.size();
  for (const Attachment& attachment : document.attachments)
    size += attachment.name.size() + attachment.content_type.size();
  if (size > settings_->max_document_size) throw Error("document_too_large", document.id);
  check_attachment_count(document.attachments.size());
  for (const Attachment& attachment : document.attachments) {
    if (attachment.content && attachment.content->size() > settings_->max_attachment_size) {
      throw Error("attachment_too_large", attachment.name);
    }
  }
}

void WriteChecks::check_design(const Document& document) const {
  database_.require_admin();
  if (document.deleted) return;
  const DesignDocument design = DesignDocument::parse(document);
  if (design.partitioned.value_or(false) && !database_.is_partitioned()) {
    throw Error("invalid_design_doc", "partitioned option cannot be true in a non-partitioned database.");
  }
  MergeRules().add_from(*design.json);
  database_.folder().scripts().check(design);
}

// The commit has the last word. This keeps a hidden document from validation functions, whose refusals could
// tell of it, and lets a refused replicated revision be kept.
void WriteChecks::check_access(std::span<const Document> documents,
                               std::span<std::optional<Error>> errors) const {
  const ReadFilter filter(database_);
  if (!filter.access_rule()) return;
  const DocumentReader reader = database_.store().read();
  for (size_t first = 0; first < documents.size(); first += trees_per_read) {
    const auto batch = documents.subspan(first, std::min(trees_per_read, documents.size() - first));
    std::vector<std::string_view> ids;
    for (const Document& document : batch) ids.emplace_back(document.id);
    const auto stored = filter.labelled(reader, ids);
    for (size_t index = 0; index < batch.size(); ++index) {
      if (!stored[index] || !is_ordinary_id(ids[index])) continue;
      const RevTree& tree = stored[index]->record.tree;
      if (!may_send(stored[index]->access.rights(tree, filter.principals()), tree, batch[index], mode_))
        errors[first + index] = no_write_access();
    }
  }
}

void WriteChecks::check_against_past(std::span<Document> documents,
                                     std::span<std::optional<Error>> errors) const {
  const DocumentReader reader = database_.store().read();
  while (!documents.empty()) {
    const auto batch = documents.first(std::min(documents.size(), reader.batch_size()));
    const std::vector<Past> pasts = read_past(reader, batch, errors);
    for (size_t index = 0; index < batch.size(); ++index) {
      const Past& past = pasts[index];
      if (past.ancestor) describe_stubs(batch[index], *past.ancestor);
      if (!past.needs_check || !system_rules_) continue;
      record_refusal(errors[index], [&] {
        system_rules_->before_write(database_, batch[index], past.winner ? &*past.winner : nullptr, mode_);
      });
    }
    validate(batch, pasts, errors);
    documents = documents.subspan(batch.size());
    errors = errors.subspan(batch.size());
  }
}

std::vector<WriteChecks::Past> WriteChecks::read_past(const DocumentReader& reader,
                                                      std::span<const Document> documents,
                                                      std::span<std::optional<Error>> errors) const {
  std::vector<std::string_view> ids;
  for (const Document& document : documents) ids.push_back(document.id);
  const auto records = reader.records(ids);

  const bool needs_ancestors = !validators_.empty() || may_merge_for_member(database_, mode_, *merge_rules_);
  std::vector<Past> pasts(documents.size());
  std::vector<RevisionRef> wanted;
  std::vector<std::pair<size_t, std::optional<Document>*>> destinations;
  const auto want = [&](size_t index, const Revision* revision, std::optional<Document>& destination) {
    if (!revision || revision->deleted) return;
    wanted.push_back({ids[index], *revision});
    destinations.emplace_back(index, &destination);
  };
  for (size_t index = 0; index < documents.size(); ++index) {
    const Document& document = documents[index];
    const RevTree* const tree = records[index] ? &records[index]->tree : nullptr;
    if (!is_ordinary_id(document.id) || errors[index] ||
        (mode_ == WriteMode::replicate && is_replay(document, tree, fills_ancestors())))
      continue;
    if (mode_ == WriteMode::edit && would_conflict(document, tree)) {
      errors[index] = update_conflict();
      continue;
    }
    pasts[index].needs_check = true;
    if (tree && needs_ancestors) want(index, live_ancestor(document, *tree, mode_), pasts[index].ancestor);
    if (tree && system_rules_) want(index, &tree->winner(), pasts[index].winner);
  }

  std::vector<Document> loaded = reader.load(wanted);
  // Validation and merging both read the old revision, which need not name the document's present writer.
  const std::vector<bool> readable = ReadFilter(database_).may_read(reader, loaded);
  for (size_t at = 0; at < loaded.size(); ++at) {
    const auto [index, destination] = destinations[at];
    if (readable[at]) {
      *destination = std::move(loaded[at]);
    } else {
      errors[index] = forbidden("This change starts from a revision that you may not read.");
    }
  }
  return pasts;
}

void WriteChecks::validate(std::span<const Document> documents, std::span<const Past> pasts,
                           std::span<std::optional<Error>> errors) const {
  const auto needs_check = [](const Past& past) { return past.needs_check; };
  if (validators_.empty() || std::none_of(pasts.begin(), pasts.end(), needs_check)) return;
  const Json user = database_.user_context();
  const auto security = database_.security();
  for (const auto& design : validators_) {
    ValidateFunction function(database_.folder().scripts(), *design);
    for (size_t index = 0; index < documents.size(); ++index) {
      const Past& past = pasts[index];
      if (!past.needs_check || errors[index]) continue;
      errors[index] = function.refusal(documents[index], past.ancestor ? &*past.ancestor : nullptr, user,
                                       security->json());
    }
  }
}

}  // namespace coppice
