#include "database/access/member_changes.hpp"

#include "database/access/member_rows.hpp"

namespace coppice {
namespace {

using Era = FeedHistory::Era;
using Standing = MemberRows::Standing;

// Counting is a scan, and clients that page ask for it with every page.
constexpr size_t max_changes_counted = 10'000;

/// Whether a reader could have been given the document in that era.
bool was_readable(const DocumentAccess& access, const Era& era) {
  if (era.served == 0) return false;
  if (era.fingerprint == 0) return !access.labels.empty() && access.labels.front().from <= era.served;
  return std::any_of(access.tenures.begin(), access.tenures.end(), [&](const Tenure& tenure) {
    return tenure.from != 0 && tenure.from <= era.served && (tenure.until == 0 || tenure.until > era.began) &&
           has_principal(era.principals, tenure.principal);
  });
}

class PageReader {
 public:
  PageReader(const DocumentReader& reader, const ReadFilter& filter, const FeedHistory& history)
      : reader_(reader),
        filter_(filter),
        history_(history),
        previous_(history.earlier().empty() ? nullptr : &history.earlier().back()) {}

  void add_principals(MemberRows& rows) const {
    const Principals& held = filter_.principals();
    for (const std::string& principal : held) {
      const bool is_known =
          previous_ && (previous_->fingerprint == 0 || has_principal(previous_->principals, principal));
      rows.add(principal, is_known ? Standing::held_and_known : Standing::held);
    }
    for (const Era& era : history_.earlier()) {
      if (era.served == 0) continue;
      if (era.fingerprint == 0) rows.add_all();
      for (const std::string& principal : era.principals) {
        if (!has_principal(held, principal)) rows.add(principal, Standing::lost);
      }
    }
  }

  void judge(std::map<Sequence, MemberRows::Candidate>& candidates, MemberPage& out) const {
    std::vector<std::string_view> ids;
    for (const auto& [sequence, candidate] : candidates) {
      if (!candidate.leaf) ids.emplace_back(candidate.id);
    }
    auto records = filter_.labelled(reader_, ids);
    auto next = records.begin();
    for (auto& [sequence, candidate] : candidates) {
      if (!candidate.leaf) {
        if (auto& labelled = *next++) judge(sequence, std::move(candidate.id), *labelled, out);
      } else if (!candidate.is_known || sequence > previous_->delivered) {
        out.page.heads.push_back({std::move(candidate.id), sequence, {std::move(*candidate.leaf)}});
      }
    }
  }

 private:
  void judge(Sequence sequence, std::string id, LabelledRecord& labelled, MemberPage& out) const {
    DocumentRecord& record = labelled.record;
    if (labelled.access.rights(record.tree, filter_.principals()) == Rights::none) {
      if (could_read(labelled.access)) out.withdrawals.push_back({sequence, std::move(id)});
    } else if (record.sequence == sequence && !was_delivered(labelled)) {
      filter_.narrow(labelled);
      out.page.heads.push_back({std::move(id), sequence, record.tree.leaves()});
    }
  }

  bool could_read(const DocumentAccess& access) const {
    const std::vector<Era>& earlier = history_.earlier();
    return was_readable(access, history_.current()) ||
           std::any_of(earlier.begin(), earlier.end(),
                       [&](const Era& era) { return was_readable(access, era); });
  }

  bool was_delivered(const LabelledRecord& labelled) const {
    if (!previous_ || labelled.record.sequence > previous_->delivered) return false;
    const std::vector<Revision> leaves = labelled.record.tree.leaves();
    return previous_->fingerprint == 0 ||
           std::all_of(leaves.begin(), leaves.end(), [&](const Revision& leaf) {
             return labelled.access.names(leaf.body, previous_->principals);
           });
  }

  const DocumentReader& reader_;
  const ReadFilter& filter_;
  const FeedHistory& history_;
  /// Null if there is none.
  const Era* previous_;
};

}  // namespace

MemberPage read_member_changes(const DocumentReader& reader, const ReadFilter& filter,
                               const FeedHistory& history, Sequence from, size_t count, Direction direction) {
  const DatabaseState& state = reader.state();
  const Sequence indexed = state.access_backlog_seq != 0 ? state.access_indexed_seq : state.update_seq;
  const bool ascending = direction == Direction::ascending;
  const Sequence through = ascending ? indexed : std::min(indexed, std::max<Sequence>(from, 1) - 1);
  MemberRows rows(reader, ascending ? from : 0, through, direction, count);
  const PageReader page_reader(reader, filter, history);
  page_reader.add_principals(rows);

  MemberPage out;
  if (rows.is_full()) {
    out.page.reached = ascending ? rows.candidates().rbegin()->first : rows.candidates().begin()->first;
  } else {
    out.page.reached = ascending ? std::max(from, indexed) : 0;
  }
  out.page.is_last = ascending ? out.page.reached >= state.update_seq : out.page.reached == 0;
  page_reader.judge(rows.candidates(), out);
  if (!ascending) std::reverse(out.page.heads.begin(), out.page.heads.end());
  return out;
}

uint64_t count_member_changes(const DocumentReader& reader, const ReadFilter& filter,
                              const FeedHistory& history, Sequence from, Direction direction) {
  return read_member_changes(reader, filter, history, from, max_changes_counted, direction).page.heads.size();
}

}  // namespace coppice
