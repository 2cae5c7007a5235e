#include "database/change_plan.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "database/folder.hpp"
#include "database/mango_indexes.hpp"
#include "support/log.hpp"
#include "views/index/index_set.hpp"
#include "views/mango/plan.hpp"

namespace coppice {
namespace {

// Examining this few changes costs no more than finding an index.
constexpr uint64_t min_gap = 64;
// Examining a change loads its document, and costs about as much as reading this many rows of an index.
constexpr uint64_t rows_per_change = 8;
// Looking a change up costs about as much as examining this many in a scan.
constexpr uint64_t changes_per_look_up = 4;
// A plan is made in one go, between two heartbeats, and takes 8 bytes for each row.
constexpr uint64_t max_rows = 1'000'000;
constexpr size_t max_branches = 64;
// For the whole process: 8 MB.
constexpr size_t max_kept_plans = 256;
constexpr size_t max_kept_bytes = size_t{8} << 20;

/// A plan, or word that too many documents matched for one to pay.
struct Finding {
  std::shared_ptr<const ChangePlan> plan;
  Sequence through = 0;
};

class RecentFindings {
 public:
  std::optional<Finding> find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto entry =
        std::find_if(entries_.begin(), entries_.end(), [&](const Entry& e) { return e.key == key; });
    if (entry == entries_.end()) return std::nullopt;
    entries_.splice(entries_.begin(), entries_, entry);
    return entry->finding;
  }

  void add(std::string key, Finding finding) {
    const std::lock_guard lock(mutex_);
    std::erase_if(entries_, [&](const Entry& entry) { return entry.key == key; });
    entries_.push_front({std::move(key), std::move(finding)});
    size_t count = 0;
    size_t bytes = 0;
    std::erase_if(entries_, [&](const Entry& entry) {
      const auto& plan = entry.finding.plan;
      bytes += entry.key.size() + (plan ? plan->sequences.size() * sizeof(Sequence) : 0);
      return ++count > max_kept_plans || bytes > max_kept_bytes;
    });
  }

 private:
  struct Entry {
    std::string key;
    Finding finding;
  };

  std::mutex mutex_;
  /// The most recently used first.
  std::list<Entry> entries_;
};

/// The selector, or one alternative of it, with the index that serves it.
struct Branch {
  Branch(const Database& database, const MangoIndexes& indexes, Selector selector)
      : query{.selector = std::move(selector)}, plan(query, indexes.indexes, database.is_partitioned()) {}

  // `_find` gives nothing for an `$and` or `$or` of nothing, which in a feed takes every document.
  bool is_usable() const { return plan.index() != nullptr && !plan.is_empty(); }

  const mango::FindQuery query;
  const mango::Plan plan;
  std::optional<IndexReader> index;
};

bool wants_only_tombstones(const mango::Condition& condition) {
  const std::vector<const mango::Condition*> tests = mango::necessary_tests(condition);
  return std::any_of(tests.begin(), tests.end(), [](const mango::Condition* test) {
    return test->op == mango::Operator::equal && !test->negated && test->field.text() == "_deleted";
  });
}

/// Adds branches that between them find every live document that matches. False if there are none such.
bool add_branches(const Database& database, const MangoIndexes& indexes, const Selector& selector,
                  std::list<Branch>& branches) {
  const mango::Condition& root = selector.root();
  const size_t before = branches.size();
  if (root.op == mango::Operator::any_of && !root.children.empty() && root.children.size() <= max_branches) {
    const auto is_served = [&](const mango::Condition& child) {
      return wants_only_tombstones(child) ||
             add_branches(database, indexes, Selector(to_json(child)), branches);
    };
    if (std::all_of(root.children.begin(), root.children.end(), is_served)) return true;
    while (branches.size() > before) branches.pop_back();
  }
  return before < max_branches && branches.emplace_back(database, indexes, selector).is_usable();
}

std::vector<Sequence> read_sequences(const std::list<Branch>& branches, Sequence through) {
  std::vector<Sequence> sequences;
  const auto add = [&](JsonView number) {
    const auto sequence = static_cast<Sequence>(number.integer().value_or(0));
    if (sequence <= through) sequences.push_back(sequence);
  };
  for (const Branch& branch : branches) {
    const KeyRange range = branch.plan.positions();
    if (range.begin >= range.end) continue;
    branch.index->scan(0, range, Direction::ascending, [&](const IndexRow& row) {
      if (branch.plan.may_match(row.key)) add(*row.value.elements().begin());
      return true;
    });
  }
  branches.front().index->scan(irregular_view, {"", std::string(1, after_every_key)}, Direction::ascending,
                               [&](const IndexRow& row) {
                                 add(row.key);
                                 return true;
                               });
  std::sort(sequences.begin(), sequences.end());
  sequences.erase(std::unique(sequences.begin(), sequences.end()), sequences.end());
  return sequences;
}

std::optional<Finding> read_indexes(const Database& database, const MangoIndexes& indexes,
                                    const Selector& selector, Sequence after, uint64_t affordable) {
  std::list<Branch> branches;
  if (!add_branches(database, indexes, selector, branches) || branches.empty()) return std::nullopt;
  Sequence through = UINT64_MAX;
  uint64_t rows = 0;
  for (Branch& branch : branches) {
    const IndexReader& index = branch.index.emplace(database.folder().indexes().read(
        database.store(), indexes.definitions[branch.plan.index() - indexes.indexes.data()],
        Freshness::stale_then_update));
    through = std::min(through, index.sequence());
    if (const KeyRange range = branch.plan.positions(); range.begin < range.end)
      rows += index.count(0, range);
  }
  rows += branches.front().index->count(irregular_view);
  if (through < after + min_gap ||
      rows > std::min(max_rows, std::min(affordable, through - after) * rows_per_change))
    return std::nullopt;

  std::vector<Sequence> sequences = read_sequences(branches, through);
  const DatabaseState state = database.store().state();
  if (sequences.size() * changes_per_look_up > state.doc_count + state.deleted_count)
    return Finding{nullptr, through};
  sequences.shrink_to_fit();
  return Finding{std::make_shared<const ChangePlan>(ChangePlan{std::move(sequences), through}), through};
}

}  // namespace

std::shared_ptr<const ChangePlan> plan_changes(const Database& database, const Selector& selector,
                                               Sequence after, uint64_t affordable) {
  if (database.store().state().update_seq < after + min_gap) return nullptr;
  const std::shared_ptr<const MangoIndexes> indexes = mango_indexes(database);
  if (indexes->indexes.empty()) return nullptr;

  static RecentFindings recent;
  std::string key = concat(database.folder().engine().opening_id(), database.store().identity().instance,
                           to_json(selector.root()).text());
  std::optional<Finding> finding = recent.find(key);
  const bool is_useful = finding && finding->through >= after + min_gap &&
                         (finding->plan || 2 * finding->through > database.store().state().update_seq);
  if (is_useful) return finding->plan;
  try {
    finding = read_indexes(database, *indexes, selector, after, affordable);
  } catch (const Error& error) {
    // A scan gives the same rows, and a damaged index is built anew.
    write_log(LogLevel::debug,
              concat("A feed of ", database.name(), " does without its index: ", error.reason()));
    return nullptr;
  }
  if (!finding) return nullptr;
  recent.add(std::move(key), *finding);
  return finding->plan;
}

}  // namespace coppice
