#include "cluster/membership.hpp"

#include "cluster/table.hpp"
#include "cluster/tuning.hpp"
#include "support/log.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace coppice::mongodb {
namespace {

Bson update(const char* collection, const Bson& statement) {
  return Bson("update", collection).add("updates", BsonArray::of(statement));
}

/// Visits the rows whose ids start with `prefix`, in order.
void for_each_row(Connections& connections, const char* collection, std::string_view prefix,
                  FunctionRef<void(const BsonView&)> visit) {
  const IdSpan ids{.begin = std::string(prefix), .end = concat(prefix, '\x7F')};
  find_in_order(
      collection, ids, Direction::ascending,
      [&](Bson command) { return connections.run(std::move(command), tuning::patience); },
      [&](const BsonView& rows) {
        rows.for_each(visit);
        return true;
      });
}

}  // namespace

class Membership::HeldClaim : public Claim {
 public:
  HeldClaim(Membership& membership, std::string_view name) : membership_(membership), name_(name) {}
  ~HeldClaim() override {
    if (may_be_stored_) membership_.release(name_, token_);
  }
  HeldClaim(const HeldClaim&) = delete;
  HeldClaim& operator=(const HeldClaim&) = delete;

  bool take(std::string_view note) try {
    const Bson row = Bson("node", node_).add("token", token_).add("note", Bytes{note});
    membership_.connections_.write(
        update(claims_collection,
               Bson("q", Bson("_id", name_).add("node", node_)).add("u", row).add("upsert", true)));
    return true;
  } catch (const Failure& failure) {
    if (!failure.is(Code::duplicate_key)) throw;
    return may_be_stored_ = false;
  }

  bool is_held() const override {
    const std::lock_guard lock(membership_.mutex_);
    return membership_.name_ == node_ && Clock::now() - membership_.last_beat_ < tuning::claim_lifetime;
  }

  void describe(std::string_view note) override {
    membership_.connections_.write(
        update(claims_collection, Bson("q", Bson("_id", name_).add("token", token_))
                                      .add("u", Bson("$set", Bson("note", Bytes{note})))));
  }

 private:
  Membership& membership_;
  const std::string name_;
  const std::string node_ = membership_.name();
  /// Keeps a late release from ending this node's next claim of the same name.
  const std::string token_ = random_uuid();
  bool may_be_stored_ = true;
};

Membership::Membership(Connections& connections)
    : connections_(connections), name_(random_uuid()), last_beat_(Clock::now()) {
  write_row(name_, Row::create);
  beating_.post([this] { beat(); });
}

Membership::~Membership() {
  beating_.stop();
  releases_.stop();
  if (is_out_of_touch_) return;
  try {
    erase(claims_collection, Bson("node", name_));
    erase(nodes_collection, Bson("_id", name_));
  } catch (const Error& error) {
    write_log(LogLevel::warning,
              concat("The other nodes were not told that this one has left: ", error.what()));
  }
}

void Membership::require_contact() const {
  if (is_out_of_touch_)
    throw Error("service_unavailable", "The store has no majority within reach. Try again shortly.");
}

void Membership::add_session(std::string_view id) {
  {
    const std::lock_guard lock(mutex_);
    sessions_.emplace(id);
  }
  try {
    write_row(name(), Row::must_exist);
  } catch (const Error&) {
    const std::lock_guard lock(mutex_);
    sessions_.erase(std::string(id));
    throw;
  }
}

bool Membership::has_session(std::string_view id) const {
  const std::lock_guard lock(mutex_);
  return sessions_.contains(id);
}

std::string Membership::name() const {
  const std::lock_guard lock(mutex_);
  return name_;
}

bool Membership::write_row(const std::string& node, Row row) {
  BsonArray sessions;
  std::unique_lock lock(mutex_);
  for (const std::string& id : sessions_) sessions.push(Bytes{id});
  lock.unlock();
  const Bson change =
      Bson("$inc", Bson("beats", 1)).add("$addToSet", Bson("sessions", Bson("$each", sessions)));
  const Bson statement = Bson("q", Bson("_id", node)).add("u", change).add("upsert", row == Row::create);
  return connections_.write(update(nodes_collection, statement))["n"].integer() > 0;
}

void Membership::beat() {
  const Clock::time_point started = Clock::now();
  try {
    std::string node = name();
    if (!write_row(node, Row::must_exist)) {
      write_log(LogLevel::warning, "The other nodes took this one for dead. It joins again.");
      write_row(node = random_uuid(), Row::create);
    }
    {
      const std::lock_guard lock(mutex_);
      name_ = std::move(node);
      last_beat_ = started;
    }
    watch_peers();
    if (connections_.has_fixed_primary()) connections_.hello(tuning::patience);
    if (is_out_of_touch_.exchange(false)) {
      write_log(LogLevel::warning, "The store is available again.");
      report_gap();
    }
  } catch (const Error& error) {
    if (!is_out_of_touch_.exchange(true)) write_log(LogLevel::error, error.what());
  }
  beating_.post([this] { beat(); },
                std::chrono::ceil<std::chrono::milliseconds>(started + tuning::beat_interval - Clock::now()));
}

Membership::Peers Membership::read_nodes() {
  Peers nodes;
  for_each_row(connections_, nodes_collection, "", [&](const BsonView& row) {
    Peer& peer = nodes[std::string(row["_id"].text())];
    peer.beats = row["beats"].integer();
    row["sessions"].for_each([&](const BsonView& id) { peer.sessions.emplace_back(id.bytes()); });
  });
  return nodes;
}

void Membership::watch_peers() {
  Peers seen = read_nodes();
  seen.erase(name());
  bool has_one_gone = false;
  for (const auto& [node, before] : peers_) {
    const auto now = seen.find(node);
    if (now != seen.end() && now->second.beats == before.beats) {
      now->second.seen_at = before.seen_at;
      now->second.missed = before.missed + 1;
    }
    const bool is_dead = now != seen.end() && now->second.missed >= tuning::beats_until_dead &&
                         Clock::now() - now->second.seen_at >= tuning::time_until_dead;
    if (is_dead) bury(node, now->second);
    has_one_gone = has_one_gone || is_dead || now == seen.end();
  }
  peers_ = std::move(seen);
  if (has_one_gone) report_gap();
  if (has_one_gone || ++beats_ % tuning::beats_between_sweeps == 0) sweep_claims();
}

// If it is alive after all, a transaction of its own is made again, and it joins anew.
void Membership::bury(const std::string& node, const Peer& peer) {
  BsonArray sessions;
  for (const std::string& id : peer.sessions) sessions.push(Bson("id", Bytes{id, BSON_SUBTYPE_UUID}));
  try {
    // With an empty list, the command would end all of this user's.
    if (sessions.size() > 0) connections_.run_in("admin", Bson("killSessions", sessions), tuning::patience);
  } catch (const Failure& failure) {
    // A shard that is down fails the command, and has lost its transactions anyway.
    write_log(LogLevel::warning,
              concat("Some sessions of a node that has died were not ended: ", failure.what()));
  }
  if (erase(nodes_collection, Bson("_id", node).add("beats", peer.beats)))
    write_log(LogLevel::warning,
              "Another node has stopped answering, and its work is free to be taken over.");
}

// Claims are read first: a node has its row before it has any.
void Membership::sweep_claims() {
  const Bson holders =
      connections_.run(Bson("distinct", claims_collection).add("key", "node"), tuning::patience);
  const Peers living = read_nodes();
  holders["values"].for_each([&](const BsonView& node) {
    if (!living.contains(node.text())) erase(claims_collection, Bson("node", node.text()));
  });
}

bool Membership::erase(const char* collection, const Bson& filter) {
  const BsonArray statements = BsonArray::of(Bson("q", filter).add("limit", 0));
  return connections_.write(Bson("delete", collection).add("deletes", statements))["n"].integer() > 0;
}

std::unique_ptr<Claim> Membership::claim(std::string_view name, std::string_view note) {
  auto claim = std::make_unique<HeldClaim>(*this, name);
  return claim->take(note) ? std::move(claim) : nullptr;
}

void Membership::release(const std::string& claim, const std::string& token,
                         std::chrono::milliseconds delay) {
  releases_.post(
      [this, claim, token] {
        try {
          erase(claims_collection, Bson("_id", claim).add("token", token));
        } catch (const Error&) {
          release(claim, token, tuning::beat_interval);
        }
      },
      delay);
}

std::map<std::string, Cluster::Claimed, std::less<>> Membership::claims(std::string_view prefix) {
  std::map<std::string, Cluster::Claimed, std::less<>> found;
  const std::string own = name();
  for_each_row(connections_, claims_collection, prefix, [&](const BsonView& row) {
    found[std::string(row["_id"].text())] = {std::string(row["note"].bytes()), row["node"].text() == own,
                                             static_cast<uint64_t>(row["prompts"].integer())};
  });
  return found;
}

bool Membership::revoke(std::string_view name) { return erase(claims_collection, Bson("_id", name)); }

bool Membership::prompt(std::string_view name) {
  const Bson statement = Bson("q", Bson("_id", name)).add("u", Bson("$inc", Bson("prompts", 1)));
  return connections_.write(update(claims_collection, statement))["n"].integer() > 0;
}

}  // namespace coppice::mongodb
