#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/document_reader.hpp"

namespace coppice {

/// Finds the changes that a feed should examine next: all of them, or those of certain documents.
class ChangeSource {
 public:
  struct Page {
    std::vector<DocumentHead> heads;
    /// The page covers every sequence up to this one, or if descending, down to it.
    Sequence reached = 0;
    bool is_last = false;
  };

  ChangeSource(Direction direction, std::optional<std::vector<std::string>> ids);

  /// Examines up to `count` changes, at least one, that come after `from` in the feed's direction.
  Page read(const DocumentReader& reader, Sequence from, size_t count);

 private:
  struct Planned {
    Sequence sequence;
    std::string_view id;
  };

  Page scan(const DocumentReader& reader, Sequence from, size_t count) const;
  void plan(const DocumentReader& reader);
  Page read_planned(const DocumentReader& reader, Sequence from, size_t count) const;
  bool precedes(Sequence left, Sequence right) const {
    return direction_ == Direction::ascending ? left < right : left > right;
  }

  Direction direction_;
  /// Sorted.
  std::optional<std::vector<std::string>> ids_;
  /// Where those documents stood, in the feed's order, when the database was at `planned_at_`.
  std::vector<Planned> plan_;
  Sequence planned_at_ = 0;
};

}  // namespace coppice
