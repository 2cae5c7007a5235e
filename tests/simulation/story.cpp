#include "tests/simulation/story.hpp"

#include <algorithm>

#include "database/check.hpp"
#include "support/json_writer.hpp"
#include "tests/simulation/ledger.hpp"

namespace coppice::simulation {
namespace {

using replication::Persistence;

/// Rounds of syncing in calm, after which replicas that still differ never will agree. The pauses between
/// them grow to outlast the longest back-off, and an idle run's look at its target.
constexpr int most_calm_rounds = 24;
constexpr Milliseconds longest_calm_pause = 60'000;
constexpr Milliseconds longest_replication = 3'600'000;
/// CouchDB's protocol has no word for a restore, so only the outage tells of one. See docs/sync.md.
constexpr Milliseconds noticed_outage = 15'000;

struct Host {
  /// Null while it is down.
  std::unique_ptr<Process> process;
  /// As the last crash left it.
  Disk disk;
  std::vector<Disk> backups;
};

/// A replication that a replica starts again and again, from the same checkpoints.
struct Link {
  size_t source;
  size_t target;
  size_t runner;
  bool both_ways;
  bool is_live;
  bool may_stream;
  std::shared_ptr<replication::Replication> run;
};

class Story {
 public:
  explicit Story(Totals& totals) : totals_(totals) {}

  void tell() {
    set_up();
    for (size_t steps = 10 + world_.below(40); steps > 0; --steps) {
      act(hosts_[world_.below(hosts_.size())]);
      world_.pass(world_.between(0, world_.one_in(12) ? 3000 : 30));
    }
    calm_down();
    std::vector<Leaves> before;
    for (Host& host : hosts_) before.push_back(leaves_on(host));
    sync_until_agreed();
    check_outcome(before);
  }

  void wind_down() {
    is_over_ = true;
    world_.forget(this);
    for (Link& link : links_) count_run(link);
    for (Host& host : hosts_) {
      if (host.process) host.process->crash();
    }
    const auto all_are_done = [this] {
      return std::all_of(crashed_.begin(), crashed_.end(),
                         [](const auto& one) { return one->has_wound_down(); });
    };
    world_.pass(0);
    if (!world_.run_until(longest_replication, all_are_done)) throw Fault{"A replication does not stop."};
    totals_.requests += network_.requests;
    totals_.mishaps += network_.mishaps;
  }

 private:
  void set_up() {
    // Small stories are cheap, and show most faults.
    hosts_.resize(2 + world_.below(world_.one_in(5) ? 7 : 2));
    network_.listeners.resize(hosts_.size());
    network_.part.resize(hosts_.size());
    network_.mishap_percent = world_.one_in(4) ? 0 : world_.below(25);
    network_.longest_latency = world_.between(1, 30);
    for (size_t host = 0; host < hosts_.size(); ++host) {
      start(host);
      hosts_[host].process->use([&](const Database& database) { ledger_.install(database); });
      hosts_[host].backups = {hosts_[host].process->disk};
      if (host > 0) join(host, world_.below(host));
    }
    if (hosts_.size() > 2 && world_.one_in(2)) add_link(hosts_.size() - 1, 0, Ways::one);
    for (Link& link : links_) {
      if (link.is_live) run(link);
    }
  }

  enum class Ways { one, both };

  void join(size_t one, size_t other) {
    if (world_.one_in(2)) return add_link(one, other, Ways::both);
    add_link(one, other, Ways::one);
    add_link(other, one, Ways::one);
  }

  void add_link(size_t source, size_t target, Ways ways) {
    const size_t runner = world_.one_in(8) ? world_.below(hosts_.size()) : world_.one_in(2) ? source : target;
    const bool may_stream = world_.below(100) < streaming_percent_;
    links_.push_back({source, target, runner, ways == Ways::both, world_.one_in(3), may_stream});
    world_.log("r", runner, links_.back().is_live ? " will keep" : " will bring", " r", source,
               ways == Ways::both ? " <-> r" : " -> r", target, may_stream ? ", streamed" : "");
  }

  void start(size_t number) {
    Host& host = hosts_[number];
    world_.log("r", number, " starts");
    host.process = std::make_unique<Process>(
        number, host.disk, network_, [this, number](Disk left) { on_crash(number, std::move(left)); });
    host.process->use([&](const Database& database) { ledger_.start(database); });
    network_.listeners[number] = host.process.get();
    for (Link& link : links_) {
      if (link.runner == number && link.is_live) run(link);
    }
  }

  void on_crash(size_t number, Disk left) {
    Host& host = hosts_[number];
    host.disk = std::move(left);
    crashed_.push_back(std::move(host.process));
    network_.listeners[number] = nullptr;
    for (Link& link : links_) {
      if (link.runner == number) count_run(link);
    }
    if (is_over_) return;
    ++totals_.crashes;
    const Milliseconds outage = std::exchange(shortest_outage_, 0) + world_.between(1, 300);
    world_.after(outage, this, [this, number] { start(number); });
  }

  replication::Address address_of(size_t host, const Link& link) {
    if (host == link.runner)
      return replication::LocalAddress{&hosts_[host].process->folder(), std::string(database_name)};
    return replication::RemoteAddress{.url = concat("http://r", host, '/', database_name),
                                      .may_stream = link.may_stream};
  }

  void run(Link& link) {
    if (!hosts_[link.runner].process || (link.run && !link.run->progress().finished)) return;
    count_run(link);
    world_.log("r", link.runner, " replicates r", link.source, " to r", link.target);
    link.run = hosts_[link.runner].process->replicate(
        {.source = address_of(link.source, link),
         .target = address_of(link.target, link),
         .both_ways = link.both_ways,
         .persistence = link.is_live ? Persistence::live : Persistence::once,
         .runner = concat(link.runner),
         .tuning = tuning_});
  }

  void count_run(Link& link) {
    if (!link.run) return;
    const replication::Status status = std::exchange(link.run, {})->progress().directions.front();
    if (status.counters.docs_written > 0) ++(status.streamed ? totals_.streamed : totals_.unstreamed);
  }

  void act(Host& host) {
    if (!host.process) return;
    Process& process = *host.process;
    Link& link = links_[world_.below(links_.size())];
    const size_t action = world_.below(100);
    if (action < 45) {
      for (size_t edits = 1 + world_.below(3); edits > 0; --edits) ledger_.edit(process);
    } else if (action < 65) {
      run(link);
    } else if (action < 68) {
      if (link.run) world_.within(hosts_[link.runner].process.get(), [&] { link.run->stop(); });
    } else if (action < 73) {
      process.use([&](const Database& database) { ledger_.check_views(database); });
    } else if (action < 76) {
      compact(process);
    } else if (action < 82 && with_partitions_) {
      partition();
    } else if (action >= 82 && action < 88 && with_crashes_) {
      world_.one_in(3) ? process.crash() : process.crash_at_point(1 + world_.below(8));
    } else if (action >= 88 && action < 93 && with_restores_) {
      back_up(host);
    } else if (action >= 93 && action < 96 && with_restores_) {
      restore(host, world_.below(host.backups.size()));
    } else if (action >= 96 && with_restores_) {
      restore_within_session(link);
    }
  }

  void back_up(Host& host) {
    world_.log("r", host.process->host, " makes backup ", host.backups.size());
    host.backups.push_back(host.process->disk);
  }

  /// The hard case, which chance seldom brings: the backup has a checkpoint of the very session that went on.
  void restore_within_session(Link& link) {
    Host& host = hosts_[world_.one_in(2) ? link.source : link.target];
    run(link);
    world_.pass(network_.longest_latency * world_.between(0, 25));
    if (host.process) back_up(host);
    if (hosts_[link.source].process) ledger_.edit(*hosts_[link.source].process);
    world_.pass(network_.longest_latency * world_.between(0, 25));
    if (host.process) restore(host, host.backups.size() - 1);
  }

  void compact(Process& process) {
    world_.log("r", process.host, " compacts");
    ++totals_.compactions;
    process.use([](const Database& database) { database.store().compact(); });
  }

  void partition() {
    const bool heals = std::find(network_.part.begin(), network_.part.end(), true) != network_.part.end();
    std::string parts;
    for (auto&& part : network_.part) {
      part = !heals && world_.one_in(2);
      parts += part ? 'B' : 'A';
    }
    world_.log("The network's parts are ", parts);
    if (!heals) ++totals_.partitions;
  }

  void restore(Host& host, size_t backup) {
    world_.log("r", host.process->host, " goes back to backup ", backup);
    ++totals_.restores;
    ledger_.note_restore();
    if (streaming_percent_ < 100) shortest_outage_ = noticed_outage;
    host.process->crash();
    // Indexes need no backup, so the newer ones may be left in place.
    const Disk::SharedTable indexes = world_.one_in(3) ? host.disk.indexes : host.backups[backup].indexes;
    host.disk = host.backups[backup];
    host.disk.indexes = host.disk.older_indexes = indexes;
  }

  void calm_down() {
    world_.log("All is calm");
    network_.mishap_percent = 0;
    network_.part.assign(hosts_.size(), false);
    for (Host& host : hosts_) {
      if (host.process) host.process->crash_at_point(0);
    }
    world_.run_until(longest_replication, [this] {
      return std::all_of(hosts_.begin(), hosts_.end(),
                         [](const Host& host) { return host.process != nullptr; });
    });
  }

  static Leaves leaves_on(Host& host) {
    Leaves leaves;
    host.process->use([&](const Database& database) { leaves = leaves_of(database); });
    return leaves;
  }

  /// Empty if all replicas hold the same leaves.
  std::string first_difference() {
    Leaves expected = leaves_on(hosts_.front());
    for (size_t host = 1; host < hosts_.size(); ++host) {
      Leaves leaves = leaves_on(hosts_[host]);
      if (leaves == expected) continue;
      for (const auto& [id, revs] : expected) leaves.try_emplace(id);
      for (const auto& [id, revs] : leaves) {
        if (revs != expected[id])
          return concat(id, " is ", to_json(revs).text(), " on r", host, ", but ",
                        to_json(expected[id]).text(), " on r0");
      }
    }
    return {};
  }

  void sync_until_agreed() {
    for (int round = 0; !first_difference().empty(); ++round) {
      if (round == most_calm_rounds) throw Fault{"The replicas do not converge: " + first_difference()};
      // Towards r0, and then away from it.
      std::reverse(links_.begin(), links_.end());
      for (Link& link : links_) {
        run(link);
        if (!link.is_live &&
            !world_.run_until(longest_replication, [&] { return link.run->progress().finished; }))
          throw Fault{"A replication does not end."};
      }
      world_.pass(std::min(Milliseconds{200} << round, longest_calm_pause));
    }
  }

  void check_outcome(const std::vector<Leaves>& before) {
    for (Host& host : hosts_) {
      host.process->use([&](const Database& database) {
        ledger_.check_holds(database, host.process->disk.acknowledged);
        ledger_.check_contents(database);
        ledger_.check_views(database);
      });
    }
    hosts_[world_.below(hosts_.size())].process->use([&](const Database& database) {
      for (const Leaves& leaves : before) check_kept(database, leaves);
      DatabaseCheck check(database);
      while (check.step()) {
      }
      if (check.report().fault_count > 0) throw Fault{to_json(check.report()).text()};
    });
  }

  static void check_kept(const Database& database, const Leaves& leaves) {
    std::vector<DocumentRevisions> revisions;
    for (const auto& [id, revs] : leaves) revisions.push_back({id, revs});
    const std::vector<MissingRevisions> lost = database.revs_diff(revisions);
    if (!lost.empty())
      throw Fault{concat(lost.front().id, ' ', lost.front().missing.front().str(), " is lost")};
  }

  World& world_ = World::current();
  Totals& totals_;

  // Each story has only some kinds of trouble, so that none hides another.
  const bool with_partitions_ = world_.one_in(2);
  const bool with_crashes_ = world_.one_in(2);
  const bool with_restores_ = world_.one_in(2);
  const size_t streaming_percent_ = 50 * world_.below(3);
  /// Tiny batches, so that a few documents fill the pipeline.
  const replication::Tuning tuning_{.batch_documents = 1 + world_.below(8),
                                    .window_batches = 1 + world_.below(8),
                                    .checkpoint_interval = world_.one_in(2) ? 20 : 5000,
                                    .connection_timeout = world_.one_in(2) ? 20'000 : 60'000};

  Network network_;
  Ledger ledger_;
  std::vector<Host> hosts_;
  std::vector<std::unique_ptr<Process>> crashed_;
  std::vector<Link> links_;
  /// For the next crash.
  Milliseconds shortest_outage_ = 0;
  bool is_over_ = false;
};

}  // namespace

Outcome tell_story(uint64_t seed, Totals& totals) {
  World world(seed);
  // A story that has failed is not destroyed, since its processes would wait for their replications.
  auto* const story = new Story(totals);
  try {
    story->tell();
    story->wind_down();
  } catch (const Fault& fault) {
    return {world.transcript(), fault.what};
  } catch (const Error& error) {
    return {world.transcript(), error.what()};
  }
  delete story;
  return {world.transcript(), {}};
}

}  // namespace coppice::simulation
