#pragma once

#include <optional>
#include <string>
#include <vector>

#include "database/change_plan.hpp"

namespace coppice {

/// Finds the changes that a feed should examine next: all of them, those of certain documents, or those
/// that an index leaves possible under a selector.
class ChangeSource {
 public:
  struct Page {
    std::vector<DocumentHead> heads;
    /// The page covers every sequence up to this one, or if descending, down to it.
    Sequence reached = 0;
    bool is_last = false;
  };

  ChangeSource(Direction direction, std::optional<std::vector<std::string>> ids);

  /// Lets it pass over changes of which no leaf can match. Both must outlive it.
  void narrow(const Database& database, const Selector& selector);

  /// Examines up to `count` changes that come after `from` in the feed's direction. `reader` must be taken
  /// anew for each call.
  Page read(const DocumentReader& reader, Sequence from, size_t count);
  /// Removes the heads whose ids are not among those that it was given, if it was given any.
  void keep_listed(std::vector<DocumentHead>& heads) const;

 private:
  struct Planned {
    Sequence sequence;
    std::string_view id;
  };

  Page scan(const DocumentReader& reader, Sequence from, size_t count) const;
  void plan(const DocumentReader& reader);
  Page read_planned(const DocumentReader& reader, Sequence from, size_t count) const;
  Page read_narrowed(const DocumentReader& reader, Sequence from, size_t count);
  Page read_indexed(const DocumentReader& reader, Sequence from, size_t count) const;
  bool precedes(Sequence left, Sequence right) const {
    return direction_ == Direction::ascending ? left < right : left > right;
  }

  Direction direction_;
  /// Sorted.
  std::optional<std::vector<std::string>> ids_;
  /// Where those documents stood, in the feed's order, when the database was at `planned_at_`.
  std::vector<Planned> plan_;
  Sequence planned_at_ = 0;

  const Database* database_ = nullptr;
  const Selector* selector_ = nullptr;
  std::shared_ptr<const ChangePlan> indexed_;
  /// Changes scanned since the feed last had a plan or was caught up, and how many make a plan worth asking
  /// for.
  uint64_t scanned_ = 0;
  uint64_t ask_at_ = 0;
};

}  // namespace coppice
