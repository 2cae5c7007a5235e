#include "database/access/member_rows.hpp"

#include "engine/access/access_index.hpp"

namespace coppice {

MemberRows::MemberRows(const DocumentReader& reader, Sequence after, Sequence through, Direction direction,
                       size_t limit)
    : reader_(reader), after_(after), through_(through), direction_(direction), limit_(limit) {}

void MemberRows::add(std::string_view principal, Standing standing) {
  reader_.scan_access(principal, after_, through_, direction_, [&](const AccessRow& row) {
    Candidate* const candidate = place(row.sequence, row.id);
    if (candidate && row.leaf && standing != Standing::lost) {
      candidate->since = candidate->leaf ? std::min(candidate->since, row.since) : row.since;
      candidate->leaf = row.leaf;
      candidate->is_known |= standing == Standing::held_and_known;
    }
    return candidate != nullptr;
  });
}

void MemberRows::add_all() {
  for (const DocumentHead& head : reader_.changes(after_, limit_)) {
    if (head.sequence > through_ || !place(head.sequence, head.id)) return;
  }
}

MemberRows::Candidate* MemberRows::place(Sequence sequence, std::string_view id) {
  if (is_full() && !candidates_.contains(sequence)) {
    const bool ascending = direction_ == Direction::ascending;
    const auto last = ascending ? std::prev(candidates_.end()) : candidates_.begin();
    if (ascending == (sequence > last->first)) return nullptr;
    candidates_.erase(last);
  }
  Candidate& candidate = candidates_.try_emplace(candidates_.end(), sequence)->second;
  if (candidate.id.empty()) candidate.id = id;
  return &candidate;
}

}  // namespace coppice
