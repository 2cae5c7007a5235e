// Resolving a conflict by hand.
#include <algorithm>

#include "database/access/labelled_write.hpp"
#include "database/attachments.hpp"
#include "database/conflicts.hpp"
#include "database/merge/document_merge.hpp"
#include "database/merge/settle.hpp"
#include "database/read_filter.hpp"
#include "database/write_checks.hpp"
#include "engine/access/access_gate.hpp"
#include "engine/content_hash.hpp"
#include "support/bytes.hpp"
#include "support/digest.hpp"
#include "support/text.hpp"

namespace coppice {
namespace {

/// A commit also fails if only the history has changed, as when an ancestor's body arrives.
constexpr int max_attempts = 3;

RevId parse_rev(JsonView json, std::string_view field) {
  if (!json.is_string()) throw bad_request(concat('`', field, "` must name revisions by strings."));
  return RevId::parse(json.string());
}

Error leaves_changed() {
  return {"conflict", update_conflict().reason(), "these are not the document's live leaves"};
}

/// One attempt, from one snapshot.
class HandResolution {
 public:
  HandResolution(const Database& database, std::string_view id, const DocumentReader& reader,
                 DocumentRecord record)
      : database_(database),
        reader_(reader),
        rules_(database.merge_rules()),
        state_{std::string(id), record.sequence},
        merge_(reader, *rules_, state_.id, std::move(record.tree)),
        leaves_(merge_.live_leaves()) {}

  /// Nothing if the document has changed since it was read.
  std::optional<RevId> save(const Resolution& resolution) {
    check_leaves(resolution.revs);
    Document choice = checked(chosen_content(resolution));
    name_attachments(choice, merge_.document(leaves_.front()));
    if (choice.salt == 0 && !choice.deleted && rules_->counts(choice)) choice.salt = random_salt();

    // The merges tell other replicas that the choice was made knowing every side.
    std::vector<Document> revisions;
    NodeIndex tip = leaves_.front();
    const uint64_t salt = salt_for(choice);
    for (const NodeIndex loser : std::span(leaves_).subspan(1)) {
      tip = merge_.add(revisions.emplace_back(merge_.bare_merge(tip, loser, salt)));
      revisions.push_back(merge_.tombstone_for(loser));
    }
    const RevId parent = merge_.revision(tip).id;
    choice.revs = {next_rev(choice, parent), parent};
    merge_.add(choice);
    revisions.push_back(std::move(choice));

    WriteResult result = write_labelled(database_, Author::user, std::move(revisions), WriteMode::replicate,
                                        {.expected = {state_}})
                             .back();
    if (result.error) return std::nullopt;
    settle_after_write(database_, {&result, 1});
    return result.rev;
  }

 private:
  void check_leaves(std::vector<RevId> seen) const {
    std::sort(seen.begin(), seen.end(), std::greater());
    const auto names = [&](const RevId& rev, NodeIndex leaf) { return rev == merge_.revision(leaf).id; };
    if (!std::equal(seen.begin(), seen.end(), leaves_.begin(), leaves_.end(), names)) throw leaves_changed();
    if (leaves_.size() < 2) throw not_found("no_conflict");
  }

  Document chosen_content(const Resolution& resolution) {
    if (resolution.pick.empty()) {
      Document content = resolution.content;
      if (!content.id.empty() && content.id != state_.id)
        throw bad_request("The `_id` of `doc` is another document's.");
      content.id = state_.id;
      for (Attachment& attachment : content.attachments) {
        if (!attachment.content) attachment = stored_attachment(attachment);
      }
      return content;
    }
    for (const NodeIndex leaf : leaves_) {
      if (merge_.revision(leaf).id == resolution.pick) return merge_.document(leaf);
    }
    throw bad_request("`pick` must be one of `revs`.");
  }

  Attachment stored_attachment(const Attachment& stub) {
    for (const NodeIndex leaf : leaves_) {
      for (const Attachment& stored : merge_.document(leaf).attachments) {
        if (stored.name == stub.name && (stub.digest.empty() || stored.digest == stub.digest)) return stored;
      }
    }
    throw Error("missing_stub", concat("Invalid attachment stub in ", state_.id, " for ", stub.name));
  }

  /// Judges the choice as the user's edit of the winner and deletion of the others, which may change it.
  Document checked(Document choice) {
    // A stub would be taken for the winner's attachment of that name.
    for (Attachment& attachment : choice.attachments) {
      if (!attachment.content) open_or_claim(reader_, attachment);
    }
    std::vector<Document> edits{std::move(choice)};
    edits.front().revs = {merge_.revision(leaves_.front()).id};
    for (const NodeIndex loser : std::span(leaves_).subspan(1))
      edits.emplace_back(merge_.tombstone_for(loser)).revs = {merge_.revision(loser).id};
    const auto refusals = WriteChecks(database_, WriteMode::edit).run(edits);
    if (!refusals.empty()) throw Error(*refusals.front().result.error);
    return std::move(edits.front());
  }

  /// The same for the same choice among the same leaves, so that two replicas that agree do not conflict.
  uint64_t salt_for(const Document& choice) const {
    std::string text = next_rev(choice, {}).str();
    for (const NodeIndex leaf : leaves_) put_sized(text, merge_.revision(leaf).id.str());
    return salt_from(digest(DigestKind::sha256, text));
  }

  /// Gives each attachment the hash that the revision's id needs, and makes stubs of those that stay.
  static void name_attachments(Document& choice, const Document& parent) {
    std::unordered_map<std::string_view, const Attachment*> inherited;
    for (const Attachment& attachment : parent.attachments) inherited.emplace(attachment.name, &attachment);
    for (Attachment& attachment : choice.attachments) {
      if (attachment.content) attachment.blob = digest(DigestKind::sha256, *attachment.content);
      attachment.revpos.reset();
      const auto old = inherited.find(attachment.name);
      if (old != inherited.end() && old->second->blob == attachment.blob &&
          old->second->content_type == attachment.content_type)
        attachment = *old->second;
    }
  }

  const Database& database_;
  const DocumentReader& reader_;
  const std::shared_ptr<const MergeRules> rules_;
  const ExpectedState state_;
  DocumentMerge merge_;
  const std::vector<NodeIndex> leaves_;
};

}  // namespace

Resolution Resolution::parse(JsonView json) {
  if (!json["revs"].is_array()) throw bad_request("`revs` must list the revisions that are being resolved.");
  if (json["pick"].exists() == json["doc"].exists()) throw bad_request("Give either `pick` or `doc`.");
  Resolution resolution;
  for (const JsonView rev : json["revs"].elements()) resolution.revs.push_back(parse_rev(rev, "revs"));
  if (json["pick"].exists()) {
    resolution.pick = parse_rev(json["pick"], "pick");
  } else {
    resolution.content = parse_document(json["doc"]);
  }
  return resolution;
}

RevId resolve_conflict(const Database& database, std::string_view id, Resolution resolution) {
  database.require_listing();
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    const DocumentReader reader = database.store().read();
    std::optional<DocumentRecord> record = reader.record(id);
    const ReadFilter filter(database);
    if (!record || !filter.record(reader, id)) throw not_found("missing");
    if (!filter.may_write(reader, {&id, 1}).front()) throw no_write_access();
    if (auto rev = HandResolution(database, id, reader, std::move(*record)).save(resolution)) return *rev;
  }
  throw leaves_changed();
}

}  // namespace coppice
