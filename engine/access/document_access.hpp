#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "engine/rev_tree.hpp"

// Who may read and write one document. The layer above names the readers and writers of each revision, and
// these rules make the document's of them. Nothing here does I/O or runs a script.
namespace coppice {

/// The principal that every member has.
inline constexpr std::string_view every_member = "*";

/// Names such as "role:nurse", in order and distinct.
using Principals = std::vector<std::string>;

inline bool has_principal(const Principals& principals, std::string_view principal) {
  return std::binary_search(principals.begin(), principals.end(), principal);
}

/// Those whom one revision names.
struct Audience {
  /// The writers too.
  Principals readers;
  Principals writers;

  bool operator==(const Audience&) const = default;
};

enum class Rights { none, read, write };

/// The audience of the bodies from this one up to the next label's.
struct AccessLabel {
  Sequence from = 0;
  Audience audience;
};

/// Every member may read a design document.
inline std::vector<AccessLabel> design_labels() {
  return {{.from = 1, .audience = {.readers = {std::string(every_member)}}}};
}

/// A time for which a document named a principal. Each has a row in the index.
struct Tenure {
  std::string principal;
  /// When it gave access by itself, or 0 if it never has: some side of a conflict did not name it.
  Sequence from = 0;
  /// When that ended, or 0.
  Sequence until = 0;
  /// The change at which no leaf named it any more, and where its row has stayed. If 0, its row moves with
  /// the document.
  Sequence left_at = 0;
};

struct DocumentAccess {
  /// The DatabaseState::access_rule that made the labels, or 0 if some body has none.
  uint64_t rule = 0;
  /// In order of `from`.
  std::vector<AccessLabel> labels;
  /// By principal, and then oldest first.
  std::vector<Tenure> tenures;

  /// No bytes are a document that has never been labelled. Throws Error "corruption".
  static DocumentAccess decode(std::string_view bytes);
  void encode(std::string& out) const;

  const Audience& audience_of(Sequence body) const;
  /// Whether the revision with that body names one of `held` as a reader.
  bool names(Sequence body, const Principals& held) const;
  /// Every live leaf must name the holder. A deleted document is read by whomever one of its tombstones
  /// names, and made again by the writers of the one that came last.
  Rights rights(const RevTree& tree, const Principals& held) const;

  /// `body` must be later than any that has a label.
  void label(Sequence body, Audience audience);
  /// Forgets the labels of bodies that are gone.
  void trim(const RevTree& tree);
  /// Begins and ends tenures as the leaves now call for. `change` is the document's sequence, and `now` is
  /// that or the rule's, whichever is later. False if there were too many to keep them all.
  bool review(const RevTree& tree, Sequence change, Sequence now);
};

}  // namespace coppice
