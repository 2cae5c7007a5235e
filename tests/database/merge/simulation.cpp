#include "tests/database/merge/simulation.hpp"

#include <random>

#include "database/conflicts.hpp"
#include "database/merge/settle.hpp"
#include "engine/revision_ids.hpp"
#include "tests/database/merge/replicas.hpp"
#include "tests/database/merge/simulated_edits.hpp"
#include "tests/helpers/temp_folder.hpp"

namespace coppice {
namespace {

const std::string id = "list";
/// A folder is used for many stories, since opening one takes longer than a story does.
constexpr size_t stories_per_folder = 20;
/// Rounds of syncing, with no more edits, after which anything still changing counts as never stopping.
constexpr int max_quiet_rounds = 40;

struct Fault {
  std::string what;
};

}  // namespace

struct MergeSimulation::Disk {
  TempFolder temp;
  std::optional<Folder> folder{std::in_place, temp.path(), unsynced_folder()};
  size_t stories = 0;
};

class MergeSimulation::Story {
 public:
  Story(uint64_t seed, Disk& disk, Totals& totals) : random_(seed), disk_(disk), totals_(totals) {}

  void tell() {
    set_up();
    const size_t steps = 10 + below(50);
    for (size_t step = 0; step < steps; ++step) act();
    for (Replica& replica : replicas_) give_rules(replica);
    sync_until_quiet();
    check_outcome();
    if (live_leaves_of(*replicas_[0].database, id).size() == 1) return;
    // A base may be held only by a replica that is no neighbour.
    link_all();
    sync_until_quiet();
    check_outcome();
    check_conflicts();
  }

  std::string transcript;

 private:
  struct Replica {
    std::string name;
    std::optional<Database> database;
    /// Like CouchDB or PouchDB: it never merges, and makes ids of its own.
    bool is_relay = false;
    bool has_rules = false;
  };
  struct Link {
    size_t from;
    size_t to;
  };

  size_t below(size_t bound) { return random_() % bound; }
  bool one_in(size_t odds) { return below(odds) == 0; }
  void log(const std::string& line) { transcript += line + '\n'; }

  void set_up() {
    replicas_.resize(2 + below(SimulatedEdits::max_replicas - 1));
    for (size_t index = 0; index < replicas_.size(); ++index) {
      Replica& replica = replicas_[index];
      replica.name = concat("r", index, "-", disk_.stories);
      replica.database = disk_.folder->create(replica.name);
      replica.is_relay = index != 1 && with_relays_ && one_in(2);
      if (revs_limit_ != 0) replica.database->store().set_revs_limit(revs_limit_);
      if (!with_late_rules_ || one_in(3)) give_rules(replica);
    }
    link(below(3));
    edit(0);
    if (!one_in(8)) sync_until_quiet();
  }

  void link(size_t shape) {
    if (shape == 0) return link_all();
    for (size_t index = 0; index < replicas_.size(); ++index) {
      if (shape == 1) links_.push_back({index, (index + 1) % replicas_.size()});
      if (shape == 2 && index > 0) links_.insert(links_.end(), {{0, index}, {index, 0}});
    }
  }

  void link_all() {
    links_.clear();
    for (size_t from = 0; from < replicas_.size(); ++from) {
      for (size_t to = 0; to < replicas_.size(); ++to) {
        if (from != to) links_.push_back({from, to});
      }
    }
  }

  void give_rules(Replica& replica) {
    if (replica.is_relay || std::exchange(replica.has_rules, true)) return;
    log(replica.name + " gets the rules");
    replica.database->put({.id = "_design/merge", .body = Json::parse(SimulatedEdits::rules).text()});
  }

  void act() {
    const size_t index = below(replicas_.size());
    Replica& replica = replicas_[index];
    const size_t action = below(100);
    if (action < 40) {
      edit(index);
    } else if (action < 45 && with_deletes_) {
      remove(replica);
    } else if (action >= 45 && action < 48 && with_compaction_) {
      log(replica.name + " compacts");
      replica.database->store().compact();
    } else if (action >= 48 && action < 52) {
      give_rules(replica);
    } else if (action >= 52 && action < 58 && with_hands_) {
      resolve_by_hand(replica);
    } else if (action >= 58 && action < 60 && with_crashes_) {
      crash_during(links_[below(links_.size())]);
    } else if (in_lock_step_) {
      if (one_in(2)) sync_in_lock_step();
    } else {
      const Link link = links_[below(links_.size())];
      deliver(link, offer(link, Share::some));
    }
  }

  void edit(size_t index) {
    Replica& replica = replicas_[index];
    const std::optional<Document> winner = replica.database->store().read().winner(id);
    const JsonView old = winner && !winner->deleted ? JsonView::trusted(winner->body) : JsonView();
    const EditSet held = SimulatedEdits::held_by(old);
    SimulatedEdits::Edit edit{.replica = index, .writes_note = with_text_ && one_in(2)};
    if (const auto numbers = edits_.numbers(held); !numbers.empty() && one_in(4))
      edit.untags = numbers[below(numbers.size())];
    const Json owner = with_clashes_ && one_in(5) ? to_json(below(3)) : Json(old["owner"]);
    write(replica, winner, {.id = id, .body = edits_.body(held | edits_.add(edit), owner)});
  }

  void remove(Replica& replica) {
    const std::optional<Document> winner = replica.database->store().read().winner(id);
    if (!winner || winner->deleted || (replica.is_relay && !with_foreign_deletes_)) return;
    deleted_ |= SimulatedEdits::held_by(JsonView::trusted(winner->body));
    write(replica, winner, {.id = id, .deleted = true});
  }

  void write(Replica& replica, const std::optional<Document>& parent, Document document) {
    // A salt of the story's own keeps it repeatable.
    document.salt = random_() | 1;
    if (replica.is_relay) {
      const uint64_t generation = parent ? parent->rev().generation() + 1 : 1;
      document.revs = {RevId::from_digest(generation, next_rev({.salt = document.salt}, {}).digest())};
    }
    if (parent && (replica.is_relay || !parent->deleted)) document.revs.push_back(parent->rev());
    const RevId rev =
        replica.database->put(document, replica.is_relay ? WriteMode::replicate : WriteMode::edit);
    log(concat(replica.name, document.deleted ? " deletes: " : " edits: ", rev.str()));
    check_leaves(replica);
  }

  void resolve_by_hand(Replica& replica) {
    const std::vector<Document> sides = live_leaves_of(*replica.database, id);
    if (replica.is_relay || sides.size() < 2) return;
    EditSet held = 0;
    for (const Document& side : sides) held |= SimulatedEdits::held_by(JsonView::trusted(side.body));
    Document choice{.body = edits_.body(held, JsonView::trusted(sides.back().body)["owner"]),
                    .salt = random_() | 1};
    const RevId rev =
        resolve_conflict(*replica.database, id, {.revs = revs_of(sides), .content = std::move(choice)});
    log(concat(replica.name, " resolves: ", rev.str()));
    ++totals_.resolved_by_hand;
  }

  enum class Share { some, all };

  /// The leaves that the target lacks. Delivered singly, they come in any order, and some may be held back.
  std::vector<Document> offer(Link link, Share share) {
    const auto theirs = replicas_[link.to].database->store().read().record(id);
    const auto ours = replicas_[link.from].database->store().read().record(id);
    std::vector<RevisionRequest> lacked;
    for (const Revision& leaf : ours ? ours->tree.leaves() : std::vector<Revision>()) {
      if (theirs && theirs->tree.find(leaf.id)) continue;
      if (singly_ && share == Share::some && one_in(3)) continue;
      lacked.push_back({id, RevisionRequest::Which::listed, {leaf.id}});
      if (singly_) std::swap(lacked.back(), lacked[below(lacked.size())]);
    }
    return fetch(link.from, lacked, {.revs = true, .latest = true});
  }

  std::vector<Document> fetch(size_t from, std::span<const RevisionRequest> requests,
                              const ReadOptions& options) {
    std::vector<Document> documents;
    replicas_[from].database->read(requests, options, [&](size_t /*index*/, std::span<ReadResult> results) {
      for (ReadResult& result : results) {
        if (!result.missing) documents.push_back(std::move(result.document));
      }
      return true;
    });
    return documents;
  }

  /// Whether the target changed.
  bool deliver(Link link, std::vector<Document> leaves) {
    Replica& target = replicas_[link.to];
    const Database& database = *target.database;
    const Sequence before = database.store().state().update_seq;
    for (const Document& leaf : leaves)
      log(concat(replicas_[link.from].name, " sends ", leaf.rev().str(), " to ", target.name));
    if (singly_) {
      for (Document& leaf : leaves) database.put(std::move(leaf), WriteMode::replicate);
    } else {
      database.write(std::move(leaves), WriteMode::replicate);
    }
    for (DocumentRevisions& missing : settle_page(database).missing_bases) {
      const RevisionRequest request{id, RevisionRequest::Which::listed, std::move(missing.revs)};
      std::vector<Document> bases = fetch(link.from, {&request, 1}, {.revs = true});
      totals_.bases_fetched += bases.size();
      database.write(std::move(bases), WriteMode::replicate);
    }
    if (database.store().state().update_seq == before) return false;
    check_leaves(target);
    return true;
  }

  /// The process dies after a replicated write, and before the merge.
  void crash_during(Link link) {
    log(concat(replicas_[link.to].name, " crashes while ", replicas_[link.from].name, " sends"));
    replicas_[link.to].database->store().write(offer(link, Share::all), WriteMode::replicate);
    for (Replica& replica : replicas_) replica.database.reset();
    disk_.folder.emplace(disk_.temp.path(), unsynced_folder());
    for (Replica& replica : replicas_) {
      replica.database = disk_.folder->open(replica.name);
      // As the background is about to, but at a point that the seed decides.
      settle_page(*replica.database);
    }
  }

  /// Everyone sends before anyone receives.
  bool sync_in_lock_step() {
    std::vector<std::vector<Document>> in_flight;
    for (const Link link : links_) in_flight.push_back(offer(link, Share::all));
    bool changed = false;
    for (size_t index = 0; index < links_.size(); ++index)
      changed |= deliver(links_[index], std::move(in_flight[index]));
    return changed;
  }

  bool sync_in_turn() {
    bool changed = false;
    for (size_t index = 0; index < links_.size(); ++index) {
      std::swap(links_[index], links_[index + below(links_.size() - index)]);
      changed |= deliver(links_[index], offer(links_[index], Share::all));
    }
    return changed;
  }

  void sync_until_quiet() {
    log("syncing until quiet");
    for (int round = 0; in_lock_step_ ? sync_in_lock_step() : sync_in_turn(); ++round) {
      if (round == max_quiet_rounds) throw Fault{"Merging does not stop."};
    }
  }

  /// Returns the edits that the live leaves hold.
  EditSet check_leaves(const Replica& replica) {
    const DocumentReader reader = replica.database->store().read();
    EditSet held = 0;
    const auto record = reader.record(id);
    for (const Revision& leaf : record->tree.leaves()) {
      if (leaf.deleted) break;
      const RevisionRef wanted{id, leaf};
      const Json body = Json::trusted(reader.load({&wanted, 1}).front().body);
      held |= SimulatedEdits::held_by(body);
      if (!checked_.insert(leaf.id).second) continue;
      const auto history = record->tree.history(leaf.id);
      totals_.merges += history.size() > 1 && kind_of(leaf.id, history[1]->id) == RevisionKind::merge;
      // Another program's delete is an edit that takes back what it saw, so then the count is no set of bits.
      if (!with_foreign_deletes_ && !edits_.explains(body))
        throw Fault{concat(replica.name, " has a wrong ", leaf.id.str(), ": ", body.text())};
    }
    return held;
  }

  void check_outcome() {
    const std::vector<RevId> expected = revs_of(leaves_of(*replicas_[0].database, id));
    for (const Replica& replica : replicas_) {
      const std::vector<RevId> leaves = revs_of(leaves_of(*replica.database, id));
      if (leaves != expected)
        throw Fault{
            concat(replica.name, " has ", to_json(leaves).text(), ", not ", to_json(expected).text())};
      const EditSet lost = edits_.all() & ~check_leaves(replica) & ~deleted_;
      if (lost != 0 && !with_foreign_deletes_)
        throw Fault{"Edits are lost: " + to_json(edits_.numbers(lost)).text()};
    }
  }

  /// A conflict may stand only for a cause that the story put there.
  void check_conflicts() {
    using Reason = Obstacle::Reason;
    const ConflictPage page = list_conflicts(*replicas_[1].database);
    for (const ConflictSummary& conflict : page.rows) {
      ++totals_.ended_in_conflict;
      const Reason reason = conflict.obstacle.reason;
      const bool is_explained =
          (reason == Reason::clash && (with_clashes_ || with_text_ || with_foreign_deletes_)) ||
          (reason == Reason::missing_history && revs_limit_ != 0) ||
          (reason == Reason::missing_base && (with_compaction_ || revs_limit_ != 0));
      if (!is_explained) throw Fault{"A conflict stands with no cause: " + to_json(conflict).text()};
    }
  }

  std::mt19937_64 random_;
  Disk& disk_;
  Totals& totals_;

  const bool in_lock_step_ = one_in(3);
  const bool singly_ = one_in(2);
  const bool with_relays_ = one_in(2);
  const bool with_late_rules_ = one_in(4);
  const bool with_text_ = one_in(3);
  const bool with_clashes_ = one_in(6);
  const bool with_hands_ = one_in(5);
  const bool with_deletes_ = one_in(3);
  const bool with_foreign_deletes_ = with_deletes_ && with_relays_ && one_in(3);
  const bool with_compaction_ = one_in(6);
  const bool with_crashes_ = one_in(8);
  const uint64_t revs_limit_ = one_in(5) ? 2 + below(8) : 0;

  std::vector<Replica> replicas_;
  std::vector<Link> links_;
  SimulatedEdits edits_;
  EditSet deleted_ = 0;
  std::set<RevId> checked_;
};

MergeSimulation::MergeSimulation() = default;

MergeSimulation::~MergeSimulation() = default;

std::string MergeSimulation::run(uint64_t seed) {
  if (!disk_ || ++disk_->stories == stories_per_folder) disk_ = std::make_unique<Disk>();
  Story story(seed, *disk_, totals_);
  try {
    story.tell();
    return {};
  } catch (const Fault& fault) {
    return story.transcript + fault.what;
  } catch (const Error& error) {
    return story.transcript + error.what();
  }
}

}  // namespace coppice
