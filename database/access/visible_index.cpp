#include "database/access/visible_index.hpp"

#include "database/access/share.hpp"
#include "database/folder.hpp"

namespace coppice {
namespace {

// Only a document that gains a reader in the instant between two reads makes another try worthwhile.
constexpr int max_attempts = 3;

}  // namespace

VisibleIndex VisibleIndex::read(const Database& database, const IndexDefinitionPtr& definition,
                                Freshness freshness, std::optional<DatabaseState> as_of) {
  for (int attempt = 1;; ++attempt) {
    VisibleIndex visible(database.folder().indexes().read(database.store(), definition, freshness, as_of));
    // Second, so that it knows of every revision that the index has.
    const std::optional<MemberView> member = MemberView::open(database);
    if (!member) return visible;
    visible.share_ = member->share();
    const std::vector<Share::Entry>& live = visible.share_->live;
    const auto lacks_rows = [&](const Share::Entry& entry) {
      return !entry.is_new && visible.is_doubtful(entry.sequence, entry.since);
    };
    if (freshness != Freshness::current || attempt == max_attempts ||
        visible.share_->state.update_seq <= visible.sequence() ||
        std::none_of(live.begin(), live.end(), lacks_rows))
      return visible;
    as_of.reset();
  }
}

bool VisibleIndex::is_doubtful(Sequence sequence, Sequence since) const {
  return sequence > index_.sequence() && since > index_.whole_at();
}

uint64_t VisibleIndex::count(size_t view) const {
  return is_whole() ? index_.count(view) : count(view, {"", {after_every_key}});
}

uint64_t VisibleIndex::count(size_t view, const KeyRange& range) const {
  if (is_whole()) return index_.count(view, range);
  uint64_t rows = 0;
  scan(view, range, Direction::ascending, [&](const IndexRow& /*row*/) { return ++rows > 0; });
  return rows;
}

void VisibleIndex::skip(size_t view, KeyRange& range, Direction direction, uint64_t rows) const {
  if (is_whole() || rows == 0) return index_.skip(view, range, direction, rows);
  std::string last;
  scan(view, range, direction, [&](const IndexRow& row) {
    if (--rows == 0) last = row.position;
    return rows > 0;
  });
  if (rows > 0) {
    range.end = range.begin;
  } else {
    resume_after(range, direction, last);
  }
}

void VisibleIndex::scan(size_t view, const KeyRange& range, Direction direction,
                        FunctionRef<bool(const IndexRow&)> visit) const {
  if (is_whole()) return index_.scan(view, range, direction, visit);
  index_.scan(view, range, direction, [&](const IndexRow& row) {
    const Share::Entry* const entry = share_->find(row.id);
    return !entry || is_doubtful(entry->sequence, entry->since) || visit(row);
  });
}

void VisibleIndex::reduce(size_t view, const KeyRange& range, Reducer& reducer) const {
  if (is_whole()) return index_.reduce(view, range, reducer);
  scan(view, range, Direction::ascending, [&](const IndexRow& row) {
    reducer.add_row(row);
    return true;
  });
}

}  // namespace coppice
