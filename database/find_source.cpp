#include "database/find_source.hpp"

#include <algorithm>
#include <set>

#include "database/access/share.hpp"
#include "database/annotations.hpp"
#include "database/partition.hpp"
#include "database/read_filter.hpp"

namespace coppice {
namespace {

using Match = FindSource::Match;

// Rows that their keys rule out cost no read, so a step may pass this many.
constexpr size_t max_rows_per_step = 4096;
// Reading documents in the order stored is about this many times faster than reading them by id.
constexpr uint64_t sweep_speedup = 4;
// Judge how many documents match only after this many.
constexpr uint64_t min_sample = 1000;
// A sweep keeps the ids of its matches in memory, up to this size.
constexpr size_t max_swept_bytes = size_t{16} << 20;
constexpr size_t bytes_per_swept_id = 80;

/// Applies the user's rights and the selector.
class Judge {
 public:
  Judge(const Database& database, const mango::FindQuery& query) : access_(database), query_(query) {}

  std::string annotations(const DocumentHead& head) const {
    return query_.conflicts ? conflict_annotation(head.leaves) : std::string();
  }

  bool passes(Document& document, std::string_view annotations) const {
    return !document.deleted && !is_design_id(document.id) && access_.reveal(document) &&
           query_.selector.matches(document, annotations);
  }

 private:
  ReadFilter access_;
  const mango::FindQuery& query_;
};

/// The first step hopes that every document matches. Later ones read ever more.
size_t step_size(const DocumentReader& reader, uint64_t wanted, uint64_t examined) {
  return std::min<uint64_t>(reader.batch_size(), std::max(wanted, examined));
}

class IndexSource final : public FindSource {
 public:
  IndexSource(const Database& database, const mango::FindQuery& query, const mango::Plan& plan,
              DocumentReader reader, VisibleIndex index)
      : database_(database),
        query_(query),
        plan_(plan),
        judge_(database, query),
        reader_(std::move(reader)),
        index_(std::move(index)),
        range_(plan.positions()),
        trusts_rows_(index_.is_whole() && query.update && !query.stale && !query.conflicts &&
                     index_.sequence() >= reader_.state().update_seq) {}

  std::vector<Match> next(uint64_t wanted) override {
    std::vector<Row> rows = read_rows(step_size(reader_, wanted, examined_));
    std::vector<Match> matches = load(rows);
    size_t kept = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!judge_.passes(matches[i].document, matches[i].annotations)) continue;
      matches[i].position = std::move(rows[i].position);
      if (kept != i) matches[kept] = std::move(matches[i]);
      if (++kept < wanted) continue;
      examined_ = rows[i].examined;
      break;
    }
    matches.resize(kept);
    return matches;
  }

 private:
  struct Row {
    std::string id;
    std::string position;
    Revision winner;
    /// The count of rows up to this one.
    uint64_t examined;
  };

  std::vector<Row> read_rows(size_t count) {
    std::vector<Row> rows;
    exhausted_ = true;
    if (range_.begin >= range_.end) return rows;
    rows.reserve(count);
    const uint64_t stop_at = examined_ + max_rows_per_step;
    std::string last;
    index_.scan(0, range_, query_.sort.direction, [&](const IndexRow& row) {
      ++examined_;
      if (plan_.may_match(row.key)) {
        auto part = row.value.elements().begin();
        const Sequence body = part->integer().value_or(0);
        std::string scratch;
        const RevId rev = RevId::parse((++part)->string(scratch));
        rows.push_back(
            {std::string(row.id), std::string(row.position), {.id = rev, .body = body}, examined_});
      }
      exhausted_ = rows.size() < count && examined_ < stop_at;
      if (!exhausted_) last = row.position;
      return exhausted_;
    });
    if (!exhausted_) resume_after(range_, query_.sort.direction, last);
    return rows;
  }

  /// A revision that the index names was a leaf after our snapshot was taken. So the snapshot has its body,
  /// unless it was written later.
  std::vector<Match> load(const std::vector<Row>& rows) {
    const Sequence seen = reader_.state().update_seq;
    const bool is_direct = trusts_rows_ && std::all_of(rows.begin(), rows.end(), [&](const Row& row) {
                             return row.winner.body <= seen;
                           });
    if (!is_direct) return look_up(rows);
    std::vector<RevisionRef> revisions;
    revisions.reserve(rows.size());
    for (const Row& row : rows) revisions.push_back({row.id, row.winner});
    std::vector<Match> loaded;
    loaded.reserve(rows.size());
    for (Document& document : reader_.load(revisions)) loaded.push_back({.document = std::move(document)});
    return loaded;
  }

  std::vector<Match> look_up(const std::vector<Row>& rows) {
    if (!later_reader_) later_reader_ = database_.store().read();
    std::vector<std::string_view> ids;
    for (const Row& row : rows) ids.emplace_back(row.id);
    const std::vector<std::optional<DocumentHead>> heads = ReadFilter(database_).heads(*later_reader_, ids);
    std::vector<RevisionRef> revisions;
    for (const auto& head : heads) {
      if (head) revisions.push_back({head->id, head->winner()});
    }
    std::vector<Document> documents = later_reader_->load(revisions);
    auto document = documents.begin();
    std::vector<Match> loaded;
    for (const auto& head : heads) {
      loaded.push_back(head ? Match{std::move(*document++), judge_.annotations(*head)}
                            : Match{{.deleted = true}});
    }
    return loaded;
  }

  const Database& database_;
  const mango::FindQuery& query_;
  const mango::Plan& plan_;
  Judge judge_;
  DocumentReader reader_;
  std::optional<DocumentReader> later_reader_;
  VisibleIndex index_;
  KeyRange range_;
  bool trusts_rows_;
};

/// Goes through the documents by id. If few match, it rather sweeps them all in the order in which they are
/// stored, and then goes through the ids that matched.
class IdSource final : public FindSource {
 public:
  IdSource(const Database& database, const mango::FindQuery& query, const mango::Plan& plan)
      : judge_(database, query),
        member_(MemberView::open(database)),
        reader_(member_ ? member_->reader() : database.store().read()),
        range_(plan.ids()) {
    if (query.partition) {
      const IdRange partition = partition_range(*query.partition);
      range_.begin = std::max(range_.begin, partition.begin);
      range_.end = std::min(range_.end, partition.end);
    }
    may_sweep_ = !member_ && range_.direction == Direction::ascending && range_.end == IdRange().end;
    exhausted_ = range_.begin >= range_.end;
  }

  std::vector<Match> next(uint64_t wanted) override {
    if (phase_ == Phase::listing && sweep_is_worthwhile(wanted)) {
      phase_ = Phase::sweeping;
      may_sweep_ = false;
    }
    if (phase_ == Phase::listing) return list(wanted);
    if (phase_ == Phase::giving_swept) return give_swept(wanted);
    sweep(wanted);
    return {};
  }

 private:
  enum class Phase { listing, sweeping, giving_swept };

  bool sweep_is_worthwhile(uint64_t wanted) const {
    if (!may_sweep_ || examined_ < min_sample || matched_ * sweep_speedup > examined_) return false;
    const DatabaseState& state = reader_.state();
    const uint64_t left = state.doc_count - std::min(state.doc_count, examined_);
    const uint64_t expected = std::min(left, std::min(wanted, left) * (examined_ / (matched_ + 1)));
    return expected * sweep_speedup > state.doc_count + state.deleted_count;
  }

  std::vector<Match> list(uint64_t wanted) {
    const size_t count = step_size(reader_, wanted, examined_);
    const std::vector<DocumentHead> heads =
        member_ ? member_->list(range_, count) : reader_.list(range_, count);
    exhausted_ = heads.size() < count;
    if (!heads.empty()) range_.resume_after(heads.back().id);

    std::vector<Document> documents = reader_.load_winners(heads);
    std::vector<Match> matches;
    for (size_t i = 0; i < heads.size() && matches.size() < wanted; ++i) {
      ++examined_;
      std::string annotations = judge_.annotations(heads[i]);
      if (!judge_.passes(documents[i], annotations)) continue;
      matches.push_back({std::move(documents[i]), std::move(annotations), heads[i].id});
    }
    matched_ += matches.size();
    return matches;
  }

  /// Keeps the lowest ids that match.
  void sweep(uint64_t wanted) {
    std::vector<DocumentHead> heads = reader_.changes(swept_to_, reader_.batch_size());
    if (heads.empty()) {
      phase_ = Phase::giving_swept;
      return;
    }
    swept_to_ = heads.back().sequence;
    std::erase_if(heads, [&](const DocumentHead& head) {
      return head.winner().deleted || head.id < range_.begin || head.id >= sweep_end_;
    });
    examined_ += heads.size();
    std::vector<Document> documents = reader_.load_winners(heads);
    for (size_t i = 0; i < heads.size(); ++i) {
      if (heads[i].id >= sweep_end_ || !judge_.passes(documents[i], judge_.annotations(heads[i]))) continue;
      swept_bytes_ += heads[i].id.size() + bytes_per_swept_id;
      swept_.insert(std::move(heads[i].id));
      while (swept_.size() > wanted || swept_bytes_ > max_swept_bytes) {
        sweep_end_ = std::move(swept_.extract(std::prev(swept_.end())).value());
        swept_bytes_ -= sweep_end_.size() + bytes_per_swept_id;
      }
    }
  }

  std::vector<Match> give_swept(uint64_t wanted) {
    const size_t count = std::min<uint64_t>(wanted, reader_.batch_size());
    std::vector<std::string_view> ids;
    auto next = swept_.begin();
    for (; next != swept_.end() && ids.size() < count; ++next) ids.emplace_back(*next);
    std::vector<DocumentHead> heads;
    for (std::optional<DocumentHead>& head : reader_.heads(ids)) heads.push_back(std::move(head).value());
    swept_.erase(swept_.begin(), next);

    std::vector<Document> documents = reader_.load_winners(heads);
    std::vector<Match> matches;
    for (size_t i = 0; i < heads.size(); ++i) {
      std::string annotations = judge_.annotations(heads[i]);
      if (judge_.passes(documents[i], annotations)) {
        matches.push_back({std::move(documents[i]), std::move(annotations), heads[i].id});
      }
    }
    if (swept_.empty()) {
      phase_ = Phase::listing;
      range_.begin = sweep_end_;
      exhausted_ = range_.begin >= range_.end;
    }
    return matches;
  }

  Judge judge_;
  std::optional<MemberView> member_;
  DocumentReader reader_;
  IdRange range_;
  Phase phase_ = Phase::listing;
  uint64_t matched_ = 0;

  bool may_sweep_ = false;
  Sequence swept_to_ = 0;
  /// Every match so far in the range and before `sweep_end_`.
  std::set<std::string> swept_;
  size_t swept_bytes_ = 0;
  std::string sweep_end_ = IdRange().end;
};

}  // namespace

std::unique_ptr<FindSource> FindSource::by_index(const Database& database, const mango::FindQuery& query,
                                                 const mango::Plan& plan, DocumentReader reader,
                                                 VisibleIndex index) {
  return std::make_unique<IndexSource>(database, query, plan, std::move(reader), std::move(index));
}

std::unique_ptr<FindSource> FindSource::by_id(const Database& database, const mango::FindQuery& query,
                                              const mango::Plan& plan) {
  return std::make_unique<IdSource>(database, query, plan);
}

}  // namespace coppice
