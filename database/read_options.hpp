#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/document.hpp"
#include "engine/document_json.hpp"
#include "support/error.hpp"

// What reads of a database ask for, and what they answer. The names are those of CouchDB's options.
namespace coppice {

struct ReadOptions {
  /// Give each revision's ancestors in Document::revs, and as `_revisions`.
  bool revs = false;
  /// In place of a revision that has been superseded, give the leaves that descend from it.
  bool latest = false;
  /// Open the attachments' content. Otherwise they are stubs.
  bool attachments = false;
  /// If not empty, no attachment of another name is opened.
  std::string_view only_attachment;

  /// These add `_revs_info`, `_conflicts`, `_deleted_conflicts` and `_local_seq` when the winner is asked
  /// for.
  bool revs_info = false;
  bool conflicts = false;
  bool deleted_conflicts = false;
  bool local_seq = false;
};

/// Asks for revisions of one document.
struct RevisionRequest {
  enum class Which { winner, listed, all_leaves };

  std::string id;
  Which which = Which::winner;
  /// For Which::listed.
  std::vector<RevId> revs;
  /// Revisions that the asker holds. Attachments that changed since the newest of them that is an ancestor
  /// are opened, and the rest stay stubs.
  std::vector<RevId> atts_since;
};

/// One revision that a read found, or failed to find.
struct ReadResult {
  /// If `missing`, only the id, and the revision if one was asked for.
  Document document;
  bool missing = false;
  /// The members that the options added, as DocumentFormat::extra_members takes them.
  std::string annotations;

  /// How to write `document` as the options asked. It refers to `annotations`.
  DocumentFormat format(const ReadOptions& options, AttachmentForm form = AttachmentForm::base64) const {
    return {.revisions = options.revs, .attachments = form, .extra_members = annotations};
  }
};

/// Some revisions of one document.
struct DocumentRevisions {
  std::string id;
  std::vector<RevId> revs;
};

/// What a database lacks of one document.
struct MissingRevisions {
  std::string id;
  std::vector<RevId> missing;
  /// The leaves that it holds of a lower generation than some missing revision.
  std::vector<RevId> possible_ancestors;
};

}  // namespace coppice
