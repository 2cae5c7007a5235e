#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/access/document_access.hpp"
#include "engine/database_state.hpp"
#include "engine/document.hpp"
#include "engine/document_write.hpp"

namespace coppice {

struct OpenDocument;

/// What the access function made of a batch of documents, before its commit.
struct WriteAccess {
  /// The DatabaseState::access_rule that it is, or 0 once that has been removed.
  uint64_t rule = 0;
  /// One for each document. A tombstone's is used only if no ancestor is known.
  std::vector<Audience> audiences;
  /// The writer's, unless they may write everything.
  std::optional<Principals> member;
  /// A member's commit is tried again after this, which brings the rest up to date for the batch, or throws.
  std::function<void(std::span<Document>)> renew;
};

/// The gate throws an Error of this name at a member's commit, if the rule has changed or one of its
/// documents is in the backlog.
inline constexpr std::string_view access_outdated = "access_outdated";

inline Error no_write_access() { return forbidden("You are not allowed to change this document."); }

/// Whether a member with these rights to a document may send this revision of it. A reader may only repeat
/// what is there, to no effect.
bool may_send(Rights rights, const RevTree& tree, const Document& document, WriteMode mode);

/// Applies a WriteAccess inside its commit, so that no hand-over comes between the check and the write.
class AccessGate {
 public:
  /// `access` may be null. It and `documents`, as yet unchanged, must outlive the gate.
  AccessGate(const WriteAccess* access, const DatabaseState& state, std::span<OpenDocument> documents);

  /// The writer's, as they were before the batch.
  Rights rights(const OpenDocument& stored) const;
  /// Whether the writer may take attachments from the revision that has this body.
  bool may_inherit(const OpenDocument& stored, Sequence body) const;
  /// Call it when the batch's document number `index` may have been given a body.
  void label(OpenDocument& stored, size_t index, const RevId& rev, Sequence body) const;

 private:
  const WriteAccess* access_;
  std::span<OpenDocument> documents_;
  /// Empty unless the writer is a member.
  std::vector<Rights> rights_;
};

}  // namespace coppice
