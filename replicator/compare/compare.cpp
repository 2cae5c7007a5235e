#include "replicator/compare/compare.hpp"

#include <atomic>
#include <future>

#include "replicator/bundle/bundle.hpp"
#include "replicator/compare/sorted_records.hpp"
#include "support/random.hpp"

namespace coppice::replication {
namespace {

// Each round reads both feeds once. A million documents take 8 kB in the first, and each difference about
// 2 kB more over three others.
constexpr unsigned first_split = 8;
constexpr unsigned later_split = 4;
/// A range this small costs less to list than to split again.
constexpr uint64_t listed_range_size = 32;
/// Half of what a server lists, to leave room for writes meanwhile.
constexpr uint64_t most_listed = DigestQuery::max_listed / 2;
constexpr size_t parcels_per_report = 1000;

Error nonsense() { return {"bad_gateway", "A server's digests do not answer what was asked."}; }

/// One side's documents, taken in any order and given back by id.
class SortedLeaves {
 public:
  explicit SortedLeaves(const std::string& spool_folder) : records_(spool_folder) {}

  /// A row of a feed, which replaces any earlier one.
  void add(Leaves leaves) { records_.add(std::move(leaves.id), encode(Kind::leaves, leaves.revs)); }
  /// A revision of a bundle, which is a leaf unless it is in the history of another.
  void add(Document document) { records_.add(std::move(document.id), encode(Kind::history, document.revs)); }

  std::optional<Leaves> next() {
    const SortedRecords::Record* record = records_.peek();
    if (!record) return std::nullopt;
    std::string id = record->key;
    std::vector<RevId> leaves;
    RevTree tree;
    for (; record && record->key == id; records_.pop(), record = records_.peek()) {
      ByteReader reader(record->value);
      const auto kind = static_cast<Kind>(reader.byte());
      leaves.clear();
      while (!reader.empty()) leaves.push_back(RevId::decode(reader));
      if (kind == Kind::history) tree.merge({.newest_first = leaves});
    }
    if (!tree.empty()) leaves.clear();
    for (Revision& leaf : tree.leaves()) leaves.push_back(std::move(leaf.id));
    return Leaves::of(std::move(id), std::move(leaves));
  }

 private:
  enum class Kind : char { leaves, history };

  static std::string encode(Kind kind, const std::vector<RevId>& revs) {
    std::string value(1, static_cast<char>(kind));
    for (const RevId& rev : revs) rev.encode(value);
    return value;
  }

  SortedRecords records_;
};

class Comparer {
 public:
  Comparer(const std::array<Comparand, 2>& sides, const std::string& spool_folder,
           const CompareObserver& observer)
      : sides_(sides),
        spool_folder_(spool_folder),
        observer_(observer),
        sorted_{SortedLeaves(spool_folder), SortedLeaves(spool_folder)} {}

  Comparison run() {
    if (!replica(0) || !replica(1) || !narrow_by_digests()) {
      on_both_sides([this](size_t side) { replica(side) ? read_feed(side) : read_bundle(side); });
      alike_ = 0;
    }
    return report_differences();
  }

 private:
  Replica* replica(size_t side) const {
    const auto* replica = std::get_if<std::unique_ptr<Replica>>(&sides_[side]);
    return replica ? replica->get() : nullptr;
  }

  void on_both_sides(FunctionRef<void(size_t)> work) {
    const auto attempt = [&](size_t side) {
      try {
        work(side);
      } catch (...) {
        failed_ = true;
        throw;
      }
    };
    std::future<void> second = std::async(std::launch::async, attempt, 1);
    attempt(0);
    second.get();
  }

  std::array<Json, 2> ask_both(const DigestQuery& query) {
    std::array<Json, 2> replies;
    on_both_sides([&](size_t side) { replies[side] = replica(side)->digests(query); });
    count_read(0);
    return replies;
  }

  /// Gathers the documents of the ranges that differ. False, having gathered none, if that cannot be done.
  bool narrow_by_digests() {
    DigestQuery query{.salt = random_uuid(), .split = first_split};
    for (;;) {
      const std::array<Json, 2> replies = ask_both(query);
      if (!replies[0].exists() || !replies[1].exists()) return false;
      const uint64_t suspects = keep_differing_parts(query, replies);
      if (query.ranges.empty()) return true;
      const bool can_split = query.ranges.size() <= DigestQuery::max_parts >> later_split &&
                             query.bits + later_split <= DigestQuery::place_bits;
      const bool is_narrow = suspects <= query.ranges.size() * listed_range_size && suspects <= most_listed;
      query.split = can_split && !is_narrow ? later_split : 0;
      if (query.split == 0) return suspects <= most_listed && list_ranges(query);
    }
  }

  /// Makes those parts the query's ranges. Returns how many documents they hold, on the fuller side of each.
  uint64_t keep_differing_parts(DigestQuery& query, const std::array<Json, 2>& replies) {
    const size_t count = query.ranges.size() << query.split;
    if (replies[0]["parts"].size() != count || replies[1]["parts"].size() != count) throw nonsense();
    const auto size_of = [](JsonView part) {
      return static_cast<uint64_t>(part.elements().begin()->integer().value_or(0));
    };
    std::vector<uint64_t> differing;
    uint64_t suspects = 0;
    uint64_t index = 0;
    auto other = replies[1]["parts"].elements().begin();
    for (const JsonView part : replies[0]["parts"].elements()) {
      if (part.text() == other->text()) {
        alike_ += size_of(part);
      } else {
        differing.push_back(query.ranges[index >> query.split] << query.split |
                            (index % (1U << query.split)));
        suspects += std::max(size_of(part), size_of(*other));
      }
      ++other;
      ++index;
    }
    query.ranges = std::move(differing);
    query.bits += query.split;
    return suspects;
  }

  bool list_ranges(const DigestQuery& query) {
    std::array<Json, 2> replies;
    try {
      replies = ask_both(query);
    } catch (const Error& error) {
      if (error.name() != "too_large") throw;
      failed_ = false;
      return false;
    }
    for (size_t side = 0; side < replies.size(); ++side) {
      if (!replies[side]["documents"].is_array()) throw nonsense();
      for (const JsonView row : replies[side]["documents"].elements()) {
        auto field = row.elements().begin();
        Leaves leaves{.id = field->string()};
        for (const JsonView rev : (++field)->elements()) leaves.revs.push_back(RevId::parse(rev.string()));
        sorted_[side].add(std::move(leaves));
      }
    }
    return true;
  }

  void read_feed(size_t side) {
    const Json info = replica(side)->info();
    expect(static_cast<uint64_t>(info["doc_count"].number() + info["doc_del_count"].number()));
    for (LeafPage page{.last_seq = "0"}; !page.is_last && !failed_;) {
      page = replica(side)->changes(page.last_seq, RowSequences::without);
      for (Leaves& row : page.rows) sorted_[side].add(std::move(row));
      count_read(page.rows.size());
    }
  }

  void read_bundle(size_t side) {
    const std::string& path = std::get<BundleAddress>(sides_[side]).path;
    expect(verify_bundle(path).revisions);
    BundleReader reader(path, {.spool_folder = spool_folder_});
    for (size_t read = 1; !failed_; ++read) {
      std::optional<Parcel> parcel = reader.next();
      if (!parcel) return;
      sorted_[side].add(std::move(parcel->document));
      if (read % parcels_per_report == 0) count_read(parcels_per_report);
    }
  }

  void expect(uint64_t documents) {
    const std::lock_guard lock(mutex_);
    expected_ = expected_.value_or(0) + documents;
  }

  void count_read(uint64_t documents) {
    const std::lock_guard lock(mutex_);
    read_ += documents;
    observer_.on_progress(read_, expected_);
  }

  Comparison report_differences() {
    Comparison comparison{.documents = {alike_, alike_}};
    std::array<std::optional<Leaves>, 2> heads = {sorted_[0].next(), sorted_[1].next()};
    while (heads[0] || heads[1]) {
      const bool first_leads = !heads[1] || (heads[0] && heads[0]->id < heads[1]->id);
      Difference difference{.id = heads[first_leads ? 0 : 1]->id};
      for (size_t side = 0; side < heads.size(); ++side) {
        if (!heads[side] || heads[side]->id != difference.id) continue;
        difference.leaves[side] = std::move(heads[side]->revs);
        heads[side] = sorted_[side].next();
        ++comparison.documents[side];
      }
      if (difference.leaves[0] == difference.leaves[1]) continue;
      ++comparison.differences;
      observer_.on_difference(difference);
    }
    return comparison;
  }

  const std::array<Comparand, 2>& sides_;
  const std::string& spool_folder_;
  const CompareObserver& observer_;
  std::array<SortedLeaves, 2> sorted_;
  /// Documents that digests have shown to be the same, and that are not among the sorted ones.
  uint64_t alike_ = 0;
  /// Tells one side's thread that the other has thrown.
  std::atomic<bool> failed_ = false;

  std::mutex mutex_;
  uint64_t read_ = 0;
  std::optional<uint64_t> expected_;
};

}  // namespace

Comparison compare(const std::array<Comparand, 2>& sides, const std::string& spool_folder,
                   const CompareObserver& observer) {
  return Comparer(sides, spool_folder, observer).run();
}

}  // namespace coppice::replication
