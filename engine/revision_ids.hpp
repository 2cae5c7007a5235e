#pragma once

#include <cstdint>

#include "engine/document.hpp"

// The ids of revisions made here. A tree forgets second parents, and a history does not say which revisions
// were tombstones, so the ids carry both through CouchDB and PouchDB. In hex digits:
//
//     edit        32 of its content's hash
//     tombstone   24 of its content's hash,                        8 of a check under "tomb"
//     merge       12 of the loser's hash, 12 of its content's hash, 8 of a check under "merge"
//
// docs/storage.md gives the hashes. Each attachment of a document must name its blob.
namespace coppice {

/// For an edit or a tombstone. Equal ones get equal ids on every replica, unless their salts differ.
RevId next_rev(const Document& document, const RevId& parent);

/// For a child of `winner` that takes in `loser`.
RevId merge_rev(const Document& document, const RevId& winner, const RevId& loser);

/// Whatever other programs make counts as an edit, their tombstones too.
enum class RevisionKind : uint8_t { edit, merge, tombstone };
RevisionKind kind_of(const RevId& rev, const RevId& parent);

/// The number by which a merge would name `rev` as its loser.
uint64_t loser_mark(const RevId& rev);
/// The loser_mark that a merge's id holds.
uint64_t named_loser(const RevId& merge);

}  // namespace coppice
