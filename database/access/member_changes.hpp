#pragma once

#include <string>
#include <vector>

#include "database/access/feed_history.hpp"
#include "database/change_source.hpp"

namespace coppice {

/// A document that the member could read, and now may not.
struct Withdrawal {
  Sequence sequence = 0;
  std::string id;
};

struct MemberPage {
  /// The heads are as the member may see them.
  ChangeSource::Page page;
  std::vector<Withdrawal> withdrawals;
};

/// Does for a restricted member what ChangeSource does, from the index of access. It stops where the backlog
/// starts. `filter` must have been made for `reader`, and `history` have followed it.
MemberPage read_member_changes(const DocumentReader& reader, const ReadFilter& filter,
                               const FeedHistory& history, Sequence from, size_t count, Direction direction);

/// How many changes the member has yet to be given, as far as it is cheap to count them.
uint64_t count_member_changes(const DocumentReader& reader, const ReadFilter& filter,
                              const FeedHistory& history, Sequence from, Direction direction);

}  // namespace coppice
