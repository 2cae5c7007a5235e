#include "database/access/share.hpp"

#include "database/access/member_rows.hpp"
#include "database/access/reindexing.hpp"
#include "database/folder.hpp"
#include "support/bytes.hpp"

namespace coppice {
namespace {

using Entry = Share::Entry;

// About a million documents' worth.
constexpr size_t max_cached_bytes = size_t{96} << 20;
constexpr size_t changes_per_read = 4096;

bool by_id(const Entry& left, const Entry& right) { return left.id < right.id; }

size_t bytes_of(const Share& share) {
  size_t bytes = sizeof share;
  for (const auto* entries : {&share.live, &share.deleted}) {
    for (const Entry& entry : *entries) bytes += sizeof entry + entry.id.size();
  }
  return bytes;
}

/// What has happened to a member's documents after some change.
class ShareChanges {
 public:
  ShareChanges(const DocumentReader& reader, const ReadFilter& filter, Sequence after)
      : reader_(reader), filter_(filter) {
    for (bool has_more = true; has_more;) {
      MemberRows rows(reader, after, reader.state().update_seq, Direction::ascending, changes_per_read);
      for (const std::string& principal : filter.principals())
        rows.add(principal, MemberRows::Standing::held);
      has_more = rows.is_full();
      if (has_more) after = rows.candidates().rbegin()->first;
      add(rows.candidates());
    }
    for (auto* entries : {&live_, &deleted_, &others_}) std::sort(entries->begin(), entries->end(), by_id);
  }

  bool empty() const { return live_.empty() && deleted_.empty() && others_.empty(); }

  Share applied_to(const Share& before) && {
    Share after{
        .state = reader_.state(), .live = unchanged(before.live), .deleted = unchanged(before.deleted)};
    merge(after.live, std::move(live_));
    merge(after.deleted, std::move(deleted_));
    return after;
  }

 private:
  void add(std::map<Sequence, MemberRows::Candidate>& candidates) {
    std::vector<std::string_view> ids;
    for (const auto& [sequence, candidate] : candidates) {
      if (!candidate.leaf) ids.emplace_back(candidate.id);
    }
    const auto records = filter_.labelled(reader_, ids);
    auto next = records.begin();
    for (auto& [sequence, candidate] : candidates) {
      Entry entry{.id = std::move(candidate.id), .sequence = sequence, .since = candidate.since};
      if (candidate.leaf) {
        entry.is_new = candidate.leaf->id.generation() == 1;
        (candidate.leaf->deleted ? deleted_ : live_).push_back(std::move(entry));
      } else {
        add(std::move(entry), *next++);
      }
    }
  }

  void add(Entry entry, const std::optional<LabelledRecord>& labelled) {
    if (!labelled || labelled->record.sequence != entry.sequence ||
        labelled->access.rights(labelled->record.tree, filter_.principals()) == Rights::none)
      return others_.push_back(std::move(entry));
    entry.since = std::max(entry.sequence, labelled->access.rule);
    for (const Tenure& tenure : labelled->access.tenures) {
      if (tenure.from != 0 && tenure.until == 0 && has_principal(filter_.principals(), tenure.principal))
        entry.since = std::min(entry.since, tenure.from);
    }
    entry.in_conflict = labelled->record.tree.has_conflict();
    (labelled->record.tree.winner().deleted ? deleted_ : live_).push_back(std::move(entry));
  }

  std::vector<Entry> unchanged(const std::vector<Entry>& entries) const {
    std::vector<Entry> kept;
    kept.reserve(entries.size());
    std::copy_if(entries.begin(), entries.end(), std::back_inserter(kept), [&](const Entry& entry) {
      const auto is_in = [&](const std::vector<Entry>& changed) {
        return std::binary_search(changed.begin(), changed.end(), entry, by_id);
      };
      return !is_in(live_) && !is_in(deleted_) && !is_in(others_);
    });
    return kept;
  }

  static void merge(std::vector<Entry>& entries, std::vector<Entry> added) {
    const auto first_added = entries.insert(entries.end(), std::make_move_iterator(added.begin()),
                                            std::make_move_iterator(added.end()));
    std::inplace_merge(entries.begin(), first_added, entries.end(), by_id);
  }

  const DocumentReader& reader_;
  const ReadFilter& filter_;
  std::vector<Entry> live_;
  std::vector<Entry> deleted_;
  /// Rows that give no access. The document may have another that does.
  std::vector<Entry> others_;
};

/// Purges and new rules leave no rows to follow.
bool leads_to(const DatabaseState& before, const DatabaseState& now) {
  return before.update_seq <= now.update_seq && before.purge_seq == now.purge_seq &&
         before.rules_version == now.rules_version;
}

std::shared_ptr<const Share> current_share(const Database& database, const DocumentReader& reader,
                                           const ReadFilter& filter) {
  std::string key;
  put_varint(key, database.store().identity().space);
  for (const std::string& principal : filter.principals()) put_sized(key, principal);
  ShareCache& cache = database.folder().shares();
  std::shared_ptr<const Share> known = cache.find(key);
  if (known && !leads_to(known->state, reader.state())) known = nullptr;

  ShareChanges changes(reader, filter, known ? known->state.update_seq : 0);
  if (known && changes.empty()) return known;
  const Share none;
  auto share = std::make_shared<const Share>(std::move(changes).applied_to(known ? *known : none));
  cache.keep(key, share);
  return share;
}

}  // namespace

const Entry* Share::find(std::string_view id) const {
  const auto found =
      std::partition_point(live.begin(), live.end(), [&](const Entry& entry) { return entry.id < id; });
  return found != live.end() && found->id == id ? &*found : nullptr;
}

std::span<const Entry> Share::within(const std::vector<Entry>& entries, const IdRange& range) {
  const auto first = std::partition_point(entries.begin(), entries.end(),
                                          [&](const Entry& entry) { return entry.id < range.begin; });
  return {first, std::partition_point(first, entries.end(),
                                      [&](const Entry& entry) { return entry.id < range.end; })};
}

std::optional<MemberView> MemberView::open(const Database& database) {
  if (!database.is_restricted()) return std::nullopt;
  DocumentReader reader = database.folder().reindexing().finish(database);
  const ReadFilter filter(database, reader);
  if (!filter.access_rule()) return std::nullopt;
  std::shared_ptr<const Share> share = current_share(database, reader, filter);
  return MemberView(std::move(reader), std::move(share));
}

std::vector<DocumentHead> MemberView::list(const IdRange& range, size_t limit) const {
  const std::span<const Entry> entries = Share::within(share_->live, range);
  std::vector<std::string_view> ids(std::min(limit, entries.size()));
  for (size_t index = 0; index < ids.size(); ++index)
    ids[index] = entries[range.direction == Direction::ascending ? index : entries.size() - 1 - index].id;
  std::vector<DocumentHead> heads;
  for (std::optional<DocumentHead>& head : reader_.heads(ids)) {
    if (!head) throw corruption("The index of access names a document that is not there.");
    std::erase_if(head->leaves, [](const Revision& leaf) { return leaf.deleted; });
    heads.push_back(std::move(*head));
  }
  return heads;
}

ListingStart MemberView::start_listing(IdRange range, uint64_t skip) const {
  const std::span<const Entry> entries = Share::within(share_->live, range);
  const bool ascending = range.direction == Direction::ascending;
  const auto lower = static_cast<uint64_t>(entries.data() - share_->live.data());
  const uint64_t before = ascending ? lower : share_->live.size() - lower - entries.size();
  if (skip >= entries.size()) {
    range.begin = range.end;
  } else if (skip > 0) {
    range.resume_after(entries[ascending ? skip - 1 : entries.size() - skip].id);
  }
  return {reader_, std::move(range), before + std::min<uint64_t>(skip, share_->live.size())};
}

std::shared_ptr<const Share> ShareCache::find(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  kept_.splice(kept_.begin(), kept_, found->second);
  return kept_.front().share;
}

void ShareCache::keep(const std::string& key, std::shared_ptr<const Share> share) {
  const size_t bytes = key.size() + bytes_of(*share);
  if (bytes > max_cached_bytes) return;
  // Declared before the lock, to be destroyed after it is released.
  std::list<Kept> dropped;
  const std::lock_guard lock(mutex_);
  const auto drop = [&](std::list<Kept>::iterator place) {
    bytes_ -= place->bytes;
    by_key_.erase(place->key);
    dropped.splice(dropped.end(), kept_, place);
  };
  if (const auto old = by_key_.find(key); old != by_key_.end()) drop(old->second);
  kept_.push_front({key, std::move(share), bytes});
  by_key_.emplace(kept_.front().key, kept_.begin());
  bytes_ += bytes;
  while (bytes_ > max_cached_bytes) drop(std::prev(kept_.end()));
}

}  // namespace coppice
