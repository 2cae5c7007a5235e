#include "database/merge/merge_checks.hpp"

#include "database/folder.hpp"
#include "support/json_writer.hpp"
#include "views/script/functions.hpp"

namespace coppice {

MergeChecks::MergeChecks(const Database& database)
    : database_(database),
      max_document_size_(database.folder().settings()->max_document_size),
      user_context_(
          json_object({{"db", database.name()}, {"name", nullptr}, {"roles", User::admin().roles}})),
      security_(database.security()) {
  const auto designs = database.designs();
  for (const auto& design : *designs) {
    if (!design->validate_doc_update.empty()) validators_.push_back({design});
  }
}

MergeChecks::~MergeChecks() = default;

MergeChecks::Outcome MergeChecks::try_pair(DocumentMerge& merge, NodeIndex winner, NodeIndex loser) {
  DocumentMerge::Step step = merge.try_step(winner, loser);
  if (step.obstacle) return {.obstacle = std::move(step.obstacle)};
  std::vector<Document> revisions;
  if (step.merged) revisions.push_back(std::move(*step.merged));
  revisions.push_back(merge.tombstone_for(loser));

  for (const Document& revision : revisions) {
    // It was made before and has lost its parent, so writing it would not close that leaf for long.
    if (merge.knows(revision.rev()))
      return {.obstacle = Obstacle{.reason = Obstacle::Reason::missing_history}};
    if (const auto error = refusal(revision, merge.document(revision.deleted ? loser : winner))) {
      return {.obstacle = Obstacle{.reason = Obstacle::Reason::refused,
                                   .message = concat(error->name(), ": ", error->reason())}};
    }
  }
  return {.revisions = std::move(revisions)};
}

std::optional<Error> MergeChecks::refusal(const Document& proposed, const Document& parent) {
  if (proposed.body.size() > max_document_size_) return Error("document_too_large", proposed.id);
  for (auto& [design, function] : validators_) {
    try {
      if (!function) function = std::make_unique<ValidateFunction>(database_.folder().scripts(), *design);
      if (auto error = function->refusal(proposed, &parent, user_context_, security_->json())) return error;
    } catch (const Error& error) {
      // That is no verdict, so the merge is tried again later.
      if (error.name() == "service_unavailable") throw;
      // A function that has reached a limit cannot be called again.
      function.reset();
      return error;
    }
  }
  return std::nullopt;
}

}  // namespace coppice
