#include "cluster/mongodb_cluster.hpp"

#include "cluster/change_stream.hpp"
#include "cluster/mongodb_store.hpp"
#include "cluster/tuning.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace coppice::mongodb {
namespace {

/// MongoDB 6.0, which shards a collection with no command for its database first.
constexpr int64_t min_wire_version = 17;

Table::Deployment deployment_of(Connections& connections) try {
  const Bson hello = connections.hello(tuning::long_patience);
  if (hello["maxWireVersion"].integer() < min_wire_version)
    throw bad_request("The store must be MongoDB 6.0 or later.");
  if (hello["msg"].text() == "isdbgrid") return Table::Deployment::sharded;
  if (hello["setName"].exists()) return Table::Deployment::replica_set;
  throw bad_request(
      "The store has no transactions, since it is not a replica set. Start mongod with --replSet.");
} catch (const Failure& failure) {
  throw Error(failure.name(), concat("Cannot connect to MongoDB. ", failure.what()));
}

void create(Connections& connections, const char* collection) try {
  connections.run(Bson("create", collection).add("writeConcern", Bson("w", "majority")),
                  tuning::set_up_patience);
} catch (const Failure& failure) {
  if (!failure.is(Code::namespace_exists)) throw;
}

/// The hash spreads partitions over the shards from the start, and the id lets a large one be split.
void shard(Connections& connections, const char* collection) try {
  const std::string name = concat(connections.database(), '.', collection);
  connections.run_in("admin", Bson("shardCollection", name).add("key", Bson("s", "hashed").add("_id", 1)),
                     tuning::set_up_patience);
} catch (const Failure& failure) {
  if (!failure.is(Code::unauthorized)) throw;
  write_log(LogLevel::warning,
            concat("This user may not shard ", collection, ". It stays on one shard until an admin does."));
}

bool exists(Connections& connections, const char* collection) {
  Bson command = Bson("listCollections", 1).add("filter", Bson("name", collection)).add("nameOnly", true);
  return connections.run(std::move(command), tuning::set_up_patience)["cursor"]["firstBatch"]["0"].exists();
}

Table::Deployment prepare(Connections& connections) {
  const Table::Deployment deployment = deployment_of(connections);
  // It is made last.
  if (exists(connections, claims_collection)) return deployment;
  for (const Table::Kind kind : {Table::Kind::documents, Table::Kind::indexes}) {
    const char* const collection = Table(kind, deployment).collection();
    create(connections, collection);
    if (deployment == Table::Deployment::sharded) shard(connections, collection);
  }
  for (const char* const collection : {nodes_collection, claims_collection}) create(connections, collection);
  return deployment;
}

class MongoDbCluster : public Cluster {
 public:
  explicit MongoDbCluster(const std::string& url) : connections_(url) {}

  std::unique_ptr<Store> open_documents() override { return open(documents_); }
  std::unique_ptr<Store> open_indexes() override { return open(indexes_); }

  void read_latest(std::span<const std::string> keys,
                   FunctionRef<void(size_t, std::string_view)> visit) override {
    membership_.require_contact();
    MongoDbStore(documents_, connections_, transactions_).read_latest(keys, visit);
  }

  std::unique_ptr<Following> follow(Listener& listener) override {
    return std::make_unique<ChangeStream>(documents_, connections_, membership_, listener);
  }

  std::unique_ptr<Claim> claim(std::string_view name, std::string_view note) override {
    return membership_.claim(name, note);
  }
  std::map<std::string, Claimed, std::less<>> claims(std::string_view prefix) override {
    return membership_.claims(prefix);
  }
  bool revoke(std::string_view name) override { return membership_.revoke(name); }
  bool prompt(std::string_view name) override { return membership_.prompt(name); }

 private:
  std::unique_ptr<Store> open(const Table& table) {
    return std::make_unique<MongoDbStore>(table, connections_, transactions_);
  }

  Connections connections_;
  const Table::Deployment deployment_ = prepare(connections_);
  const Table documents_{Table::Kind::documents, deployment_};
  const Table indexes_{Table::Kind::indexes, deployment_};
  Membership membership_{connections_};
  Transactions transactions_{connections_, membership_};
};

}  // namespace

std::shared_ptr<Cluster> join_cluster(const std::string& url) {
  return std::make_shared<MongoDbCluster>(url);
}

}  // namespace coppice::mongodb
