// Two model databases sync through real state machines, over a network that loses, reorders and repeats,
// while both are edited and restored from backups. A failure replays from its seed.
#include <catch2/catch.hpp>
#include <random>
#include <set>

#include "replicator/protocol/machine.hpp"
#include "support/json_writer.hpp"

namespace coppice::replication {
namespace {

const RevId rev = RevId::parse("1-a");

/// What a backup holds. A document's sequence is its place in the log, counted from 1.
struct Disk {
  std::vector<std::string> log;
  std::map<std::string, Json> checkpoints;

  bool has(const std::string& id) const { return std::find(log.begin(), log.end(), id) != log.end(); }
};

struct Peer {
  Disk disk;
  std::vector<Disk> backups{1};
  int epoch = 0;
};

class Simulation {
 public:
  explicit Simulation(uint32_t seed) : random_(seed), streams_(seed % 2 == 0) {}

  void run() {
    for (int round = 0; round < 6; ++round) {
      for (size_t edits = below(16); edits > 0; --edits) edit();
      if (chance(30)) restore();
      replicate(below(2));
    }
    lossy_ = false;
    for (const size_t source : {0, 1}) REQUIRE(replicate(source) == Activity::completed);
    const auto held = [&](size_t side) {
      return std::set(peers_[side].disk.log.begin(), peers_[side].disk.log.end());
    };
    REQUIRE(held(0) == held(1));
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  bool chance(size_t percent) { return lossy_ && below(100) < percent; }
  void edit() { peers_[below(2)].disk.log.push_back(concat("doc", ++documents_)); }

  void restore() {
    Peer& peer = peers_[below(2)];
    // A recent backup is the hard case: it may be from the middle of the last session.
    const size_t age = below(chance(70) ? std::min<size_t>(peer.backups.size(), 3) : peer.backups.size());
    peer.disk = peer.backups[peer.backups.size() - 1 - age];
    ++peer.epoch;
  }

  Activity replicate(size_t source) {
    source_ = source;
    Machine machine(
        {.id = concat(source), .reverse_id = concat(1 - source), .tuning = {.checkpoint_interval = 30}},
        concat(random_(), ' ', now_));
    std::vector<Actions::Work> in_flight;
    for (;;) {
      const Actions actions = machine.poll(now_);
      in_flight.insert(in_flight.end(), actions.work.begin(), actions.work.end());
      if (machine.status().is_final() || chance(1)) return machine.status().activity;
      if (in_flight.empty()) {
        REQUIRE(actions.wake_at);
        now_ = *actions.wake_at;
        continue;
      }
      now_ += static_cast<Milliseconds>(below(20));
      std::swap(in_flight[below(in_flight.size())], in_flight.back());
      machine.complete(in_flight.back().ticket, deliver(*in_flight.back().request), now_);
      in_flight.pop_back();
      if (chance(5)) edit();
      if (Peer& peer = peers_[below(2)]; chance(20)) peer.backups.push_back(peer.disk);
      if (chance(1)) machine.stop(now_);
      // Only the stream has epochs, which show a restore between two checkpoints.
      if (streams_ && chance(2)) restore();
    }
  }

  Outcome deliver(const Request& request) {
    Failure lost{FailureKind::transient, {"lost", "lost"}};
    if (chance(10)) return lost;
    const size_t side = side_of(request) == Side::source ? source_ : 1 - source_;
    if (std::holds_alternative<Open>(request)) opened_epochs_[side] = peers_[side].epoch;
    if (opened_epochs_[side] != peers_[side].epoch) return Failure{FailureKind::diverged, diverged_error()};
    const auto ask = [&] {
      return std::visit([&](const auto& question) { return answer(peers_[side].disk, question); }, request);
    };
    if (chance(5)) ask();
    Outcome outcome = ask();
    return chance(10) ? lost : outcome;
  }

  static Outcome answer(Disk& /*disk*/, const ReadFilter& /*read*/) { return FilterCode{}; }

  Outcome answer(Disk& disk, const Open& open) const {
    return Opened{.streams = streams_,
                  .instance = "instance",
                  .checkpoint = disk.checkpoints[open.checkpoint_id],
                  .reverse_checkpoint = abridge_checkpoint(disk.checkpoints[open.reverse_checkpoint_id])};
  }

  Outcome answer(Disk& disk, const ReadChanges& read) {
    size_t position = read.since.view().integer().value_or(0);
    REQUIRE(position <= disk.log.size());
    ChangesPage page;
    for (size_t rows = 1 + below(4); rows > 0 && position < disk.log.size(); --rows) {
      const std::string& id = disk.log[position++];
      if (read.echoes.sequences.contains(position)) {
        ++page.echoes;
      } else if (read.carry && below(4) > 0) {
        page.carried.push_back({{.id = id, .revs = {rev}}, below(5) == 0 ? 9U : 0U});
      } else {
        page.listed.push_back({id, {rev}});
      }
    }
    page.last_seq = to_json(position);
    page.caught_up = position == disk.log.size();
    return page;
  }

  static Outcome answer(Disk& disk, const Diff& diff) {
    Missing missing{diff.changes};
    std::erase_if(missing.changes, [&](const Revisions& change) { return disk.has(change.id); });
    return missing;
  }

  Outcome answer(Disk& /*disk*/, const Fetch& fetch) {
    Fetched fetched;
    for (const Revisions& change : fetch.changes) {
      if (!fetch.alone && chance(20)) {
        (chance(50) ? fetched.separate : fetched.remaining).push_back(change);
      } else {
        fetched.parcels.push_back({{.id = change.id, .revs = {rev}}});
      }
    }
    return fetched;
  }

  Outcome answer(Disk& disk, const StoreParcels& store) {
    if (store.parcels.size() > 1 && chance(15)) return Failure{FailureKind::too_large, {"too_large", ""}};
    Stored stored;
    for (const Parcel& parcel : store.parcels) {
      if (parcel.omitted_ancestors > 0) {
        stored.gaps.push_back({parcel.document.id, {rev}});
      } else if (!disk.has(parcel.document.id)) {
        disk.log.push_back(parcel.document.id);
        stored.sequences.add(disk.log.size(), disk.log.size());
      }
    }
    return stored;
  }

  static Outcome answer(Disk& disk, const SaveCheckpoint& save) {
    if (!save.previous.is_reached_by(disk.checkpoints[save.id]))
      return Failure{FailureKind::diverged, diverged_error()};
    disk.checkpoints[save.id] = save.checkpoint;
    return Saved{};
  }

  std::mt19937 random_;
  bool streams_;
  bool lossy_ = true;
  Peer peers_[2];
  int opened_epochs_[2] = {};
  size_t source_ = 0;
  size_t documents_ = 0;
  Milliseconds now_ = 0;
};

}  // namespace

TEST_CASE("after losses, crashes and restores, one clean sync leaves both sides the same", "[simulation]") {
  for (uint32_t seed = 0; seed < 1000; ++seed) {
    CAPTURE(seed);
    Simulation(seed).run();
  }
}

}  // namespace coppice::replication
