#include "database/merge/settle.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "database/access/labelled_write.hpp"
#include "database/folder.hpp"
#include "database/merge/merge_checks.hpp"
#include "database/merge/merge_queue.hpp"
#include "database/read_filter.hpp"

namespace coppice {
namespace {

constexpr size_t conflicts_per_page = 1000;
/// Leaves that will not merge are tried against each other, so only this many of the best are looked at.
/// Each merge brings another in.
constexpr size_t max_leaves_compared = 32;
/// Merges are committed once they reach this size, even in the middle of a document's leaves.
constexpr size_t max_commit_bytes = size_t{8} << 20;
/// Whoever changed a document meanwhile settles it afterwards, so trying again only makes that sooner.
constexpr int max_attempts = 3;

/// One attempt at a batch of documents, from one snapshot.
class Settlement {
 public:
  Settlement(const Database& database, const MergeRules& rules, Settled& settled)
      : database_(database),
        rules_(rules),
        settled_(settled),
        reader_(database.store().read()),
        checks_(database) {}

  /// Takes a batch off the front of `ids`.
  void run(std::span<const std::string>& ids) {
    const auto batch = ids.first(std::min(ids.size(), reader_->batch_size()));
    std::deque<Conflicted> documents = open(batch);
    for (; !documents.empty() && planned_bytes_ < max_commit_bytes; documents.pop_front())
      plan(documents.front());
    // Those that were not reached stay in `ids`.
    const auto end = documents.empty() ? batch.end() : std::ranges::find(batch, documents.front().state.id);
    ids = ids.subspan(static_cast<size_t>(end - batch.begin()));
    documents.clear();
    // After a failed write, the store is mended only while nobody reads.
    reader_.reset();
    commit();
  }

  /// Documents that were changed by someone else meanwhile.
  std::vector<std::string> overtaken;
  /// Documents with more merges than one commit takes.
  std::vector<std::string> unfinished;

 private:
  struct Conflicted {
    Conflicted(const Settlement& owner, const std::string& id, DocumentRecord record)
        : state{id, record.sequence}, merge(*owner.reader_, owner.rules_, id, std::move(record.tree)) {}

    ExpectedState state;
    DocumentMerge merge;
    std::set<std::pair<NodeIndex, NodeIndex>> standing_pairs;
    std::vector<RevId> missing_bases;
  };

  std::deque<Conflicted> open(std::span<const std::string> ids) {
    auto records = reader_->records(std::vector<std::string_view>(ids.begin(), ids.end()));
    std::deque<Conflicted> documents;
    std::vector<RevisionRef> reads;
    std::vector<DocumentMerge*> readers;
    for (size_t index = 0; index < ids.size(); ++index) {
      if (!records[index] || !records[index]->tree.has_conflict()) continue;
      DocumentMerge& merge = documents.emplace_back(*this, ids[index], std::move(*records[index])).merge;
      for (RevisionRef& read : merge.likely_reads()) reads.push_back(std::move(read));
      readers.resize(reads.size(), &merge);
    }
    std::vector<Document> loaded = reader_->load(reads);
    for (size_t index = 0; index < loaded.size(); ++index) readers[index]->provide(std::move(loaded[index]));
    return documents;
  }

  void plan(Conflicted& document) {
    const size_t planned_before = planned_.size();
    std::vector<NodeIndex> leaves = document.merge.live_leaves();
    while (planned_bytes_ < max_commit_bytes && plan_step(document, leaves))
      leaves = document.merge.live_leaves();

    const std::string& id = document.state.id;
    if (leaves.size() > 1) (planned_bytes_ < max_commit_bytes ? settled_.standing : unfinished).push_back(id);
    if (leaves.size() > 1 && !document.missing_bases.empty())
      settled_.missing_bases.push_back({id, std::move(document.missing_bases)});
    if (planned_.size() > planned_before) expected_.push_back(std::move(document.state));
  }

  /// Closes the loser of the first pair that allows it. False if none does.
  bool plan_step(Conflicted& document, std::span<const NodeIndex> leaves) {
    leaves = leaves.first(std::min(leaves.size(), max_leaves_compared));
    for (size_t place = 0; place < leaves.size(); ++place) {
      for (const NodeIndex loser : leaves.subspan(place + 1)) {
        if (plan_pair(document, leaves[place], loser)) return true;
      }
    }
    return false;
  }

  bool plan_pair(Conflicted& document, NodeIndex winner, NodeIndex loser) {
    if (document.standing_pairs.contains({winner, loser})) return false;
    MergeChecks::Outcome outcome = checks_.try_pair(document.merge, winner, loser);
    if (outcome.obstacle) {
      document.standing_pairs.emplace(winner, loser);
      std::vector<RevId>& missing = document.missing_bases;
      for (const RevId& rev : outcome.obstacle->missing) {
        if (std::find(missing.begin(), missing.end(), rev) == missing.end()) missing.push_back(rev);
      }
      return false;
    }
    for (Document& revision : outcome.revisions) {
      document.merge.add(revision);
      planned_bytes_ += revision.body.size();
      planned_.push_back(std::move(revision));
    }
    return true;
  }

  void commit() {
    if (planned_.empty()) return;
    for (WriteResult& result :
         write_labelled(database_, Author::server, std::exchange(planned_, {}), WriteMode::replicate,
                        {.expected = std::exchange(expected_, {})})) {
      if (result.error) overtaken.push_back(std::move(result.id));
    }
  }

  const Database& database_;
  const MergeRules& rules_;
  Settled& settled_;
  std::optional<DocumentReader> reader_;
  MergeChecks checks_;

  std::vector<Document> planned_;
  std::vector<ExpectedState> expected_;
  size_t planned_bytes_ = 0;
};

void remove_repeats(std::vector<std::string>& ids) {
  std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

/// Merges are made for everybody, but the user's peer is asked only about the user's documents.
void keep_visible(const Database& database, std::vector<DocumentRevisions>& bases) {
  if (bases.empty() || !database.is_restricted()) return;
  std::vector<std::string_view> ids;
  for (const DocumentRevisions& missing : bases) ids.emplace_back(missing.id);
  const auto heads = ReadFilter(database).heads(database.store().read(), ids);
  std::vector<DocumentRevisions> visible;
  for (size_t index = 0; index < bases.size(); ++index) {
    if (heads[index]) visible.push_back(std::move(bases[index]));
  }
  bases = std::move(visible);
}

}  // namespace

Settled settle(const Database& database, std::vector<std::string> ids) {
  const std::shared_ptr<const MergeRules> rules = database.merge_rules();
  Settled settled;
  if (rules->empty()) settled.standing = std::exchange(ids, {});
  for (int attempt = 1; !ids.empty(); ++attempt) {
    remove_repeats(ids);
    std::vector<std::string> again;
    for (std::span<const std::string> rest = ids; !rest.empty();) {
      Settlement settlement(database, *rules, settled);
      settlement.run(rest);
      std::vector<std::string>& retried = attempt < max_attempts ? again : settled.standing;
      retried.insert(retried.end(), settlement.overtaken.begin(), settlement.overtaken.end());
      again.insert(again.end(), settlement.unfinished.begin(), settlement.unfinished.end());
    }
    ids = std::move(again);
  }
  remove_repeats(settled.standing);
  keep_visible(database, settled.missing_bases);
  return settled;
}

Settled settle_page(const Database& database, std::string_view start) {
  if (database.store().state().conflict_count == 0 || database.merge_rules()->empty()) return {};
  std::vector<std::string> ids =
      database.store().read().conflicted_ids({.begin = std::string(start)}, conflicts_per_page + 1);
  std::optional<std::string> next;
  if (ids.size() > conflicts_per_page) {
    next = std::move(ids.back());
    ids.pop_back();
  }
  Settled settled = settle(database, std::move(ids));
  settled.next = std::move(next);
  return settled;
}

bool needs_settling(std::span<const WriteResult> results) {
  return std::any_of(results.begin(), results.end(),
                     [](const WriteResult& result) { return result.in_conflict || is_design_id(result.id); });
}

void settle_after_write(const Database& database, std::span<WriteResult> results) {
  if (!needs_settling(results)) return;
  MergeQueue& queue = database.folder().merges();
  try {
    if (database.merge_rules()->empty()) return;
    std::vector<std::string> ids;
    bool has_new_rules = false;
    for (const WriteResult& result : results) {
      if (result.in_conflict && !result.error) ids.push_back(result.id);
      has_new_rules |= is_design_id(result.id) && !result.error;
    }
    const std::vector<std::string> standing = settle(database, std::move(ids)).standing;
    for (WriteResult& result : results) {
      if (result.in_conflict && !result.error)
        result.in_conflict = std::binary_search(standing.begin(), standing.end(), result.id);
    }
    if (!has_new_rules) return;
    if (auto next = settle_page(database).next) queue.request(database.name(), std::move(*next));
  } catch (const Error&) {
    queue.request(database.name());
  }
}

NeedsAncestors documents_under_rules(const DocumentReader& reader) {
  MergeRules rules;
  const KeyRange ids = KeyRange::with_prefix(design_prefix);
  for (const DocumentHead& head : reader.list({.begin = ids.begin, .end = ids.end}, SIZE_MAX))
    rules.add_if_sound(JsonView::trusted(reader.load_winners({&head, 1}).front().body));
  if (rules.empty()) return nullptr;
  return
      [rules = std::move(rules)](const Document& winner) { return !winner.deleted && rules.covers(winner); };
}

}  // namespace coppice
